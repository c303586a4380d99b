-- The shop of the retail domain. A `position` keeps the order of one of the benchmark's lists.

create table products (
    product_id text primary key,
    name text not null
);

create table variants (
    item_id text primary key,
    product_id text not null references products,
    position integer not null,
    options jsonb not null,
    available boolean not null,
    price numeric(12, 2) not null
);

create table users (
    user_id text primary key,
    first_name text not null,
    last_name text not null,
    email text not null
);

create table user_addresses (
    user_id text primary key references users,
    address1 text not null,
    address2 text not null,
    city text not null,
    country text not null,
    state text not null,
    zip text not null
);

create table payment_methods (
    payment_method_id text primary key,
    user_id text not null references users,
    position integer not null,
    source text not null,
    brand text,
    last_four text,
    balance numeric(12, 2)
);

create table orders (
    order_id text primary key,
    user_id text not null references users,
    position integer not null,
    status text not null,
    cancel_reason text
);

create table order_addresses (
    order_id text primary key references orders,
    address1 text not null,
    address2 text not null,
    city text not null,
    country text not null,
    state text not null,
    zip text not null
);

create table order_items (
    order_id text references orders,
    position integer,
    item_id text not null references variants,
    price numeric(12, 2) not null,
    primary key (order_id, position)
);

create table fulfillments (
    order_id text references orders,
    position integer,
    tracking_ids text[] not null,
    item_ids text[] not null,
    primary key (order_id, position)
);

create table transactions (
    order_id text references orders,
    position integer,
    transaction_type text not null,
    amount numeric(12, 2) not null,
    payment_method_id text not null references payment_methods,
    primary key (order_id, position)
);

create table returns (
    order_id text primary key references orders,
    item_ids text[] not null,
    payment_method_id text not null references payment_methods
);

create table exchanges (
    order_id text primary key references orders,
    item_ids text[] not null,
    new_item_ids text[] not null,
    payment_method_id text not null references payment_methods,
    price_difference numeric(12, 2) not null
);
