insert into orders (id, customer_id, total, status, delivered_on) values
    ('o1', 'c1', 42.50, 'delivered', '2025-03-01'),
    ('o2', 'c2', 130.00, 'refunded', '2025-03-10'),
    ('o3', 'c2', 18.00, 'shipped', null),
    ('o4', 'c3', 65.00, 'delivered', '2025-03-20');

insert into refunds (order_id, amount, refunded_on) values ('o2', 130.00, '2025-03-12');

-- What the agent remembers from before. The table is LangGraph's, made by the second `migrate` command.
insert into memory.store (prefix, key, value, created_at, updated_at) values
    ('customers', 'c2', '{"contact": "post"}', '2025-03-12Z', '2025-03-12Z');
