create table orders (id text primary key, status text not null, total numeric(8, 2) not null);
insert into orders values ('o1', 'paid', 40), ('o2', 'paid', 130);
