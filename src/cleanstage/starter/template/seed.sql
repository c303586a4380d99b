-- Loaded once, when the world is baked. Unedited pg_dump output works here too.
create table tickets (
    id      integer primary key,
    subject text not null,
    status  text not null
);

insert into tickets values
    (1, 'Cannot log in', 'open'),
    (2, 'Invoice is missing', 'open'),
    (3, 'Typo on the home page', 'closed');
