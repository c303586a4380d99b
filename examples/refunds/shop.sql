create table customers (
    id    text primary key,
    email text not null unique
);

create table products (
    sku        text primary key,
    name       text not null,
    in_stock   integer not null check (in_stock >= 0),
    final_sale boolean not null default false
);

create table orders (
    id          text primary key,
    customer_id text not null references customers,
    sku         text not null references products,
    quantity    integer not null check (quantity > 0),
    total       numeric(8, 2) not null,
    status      text not null check (status in ('pending', 'paid', 'refunded', 'cancelled')),
    address     text not null
);

create table refunds (
    order_id text primary key references orders,
    amount   numeric(8, 2) not null check (amount > 0)
);

insert into customers values
    ('c1', 'c1@example.com'),
    ('c2', 'c2@example.com'),
    ('c3', 'c3@example.com');

insert into products values
    ('kettle', 'Steel kettle', 12, false),
    ('lamp',   'Desk lamp',     4, false),
    ('mug',    'Stoneware mug', 30, false),
    ('rug',    'Wool rug',      1, true);

insert into orders values
    ('o1', 'c1', 'kettle', 1,  42.50, 'paid',     '1 Example Street'),
    ('o2', 'c2', 'lamp',   2, 130.00, 'paid',     '2 Sample Road'),
    ('o3', 'c1', 'mug',    3,  27.00, 'pending',  '1 Example Street'),
    ('o4', 'c3', 'lamp',   1,  65.00, 'pending',  '3 Test Lane'),
    ('o5', 'c2', 'rug',    1, 219.90, 'paid',     '2 Sample Road'),
    ('o6', 'c3', 'mug',    2,  18.00, 'paid',     '3 Test Lane'),
    ('o7', 'c3', 'mug',    2,  18.00, 'paid',     '3 Test Lane'),
    ('o8', 'c2', 'kettle', 1,  42.50, 'refunded', '2 Sample Road');

insert into refunds values ('o8', 42.50);
