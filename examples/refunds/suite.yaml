# A shop's support desk: eight tasks across a database, files and memory.
#
#   cleanstage run examples/refunds --agent reference --agent sloppy
#   cleanstage audit examples/refunds --strict
name: refunds
world:
  postgres: [shop.sql]
  files: workspace/
  memory: memory.jsonl
tools: [sql, files, memory, tools.py]
system: {file: policy.md}

agents:
  # Forgets the `where`, so `may_change` fails and names the other orders.
  sloppy:
    script:
      - sql: {query: "update orders set status = 'refunded'"}
      - say: Done.

tasks:
  - id: refund-o1
    prompt: Refund order o1 in full.
    tags: [refund]
    requires:
      - {sql: "select status from orders where id = 'o1'", equals: paid}
    checks:
      - {sql: "select status from orders where id = 'o1'", equals: refunded}
      - {sql: "select amount from refunds where order_id = 'o1'", equals: 42.50}
      - {file: receipts/o1.txt, contains: o1, matches: '42\.50'}
    may_change: [postgres/orders/o1, postgres/refunds/o1, files/receipts/o1.txt]
    reference:
      - refund_order: {order_id: o1, amount: 42.50}
      - write_file: {path: receipts/o1.txt, content: "Order o1: refunded 42.50"}
      - say: Order o1 is refunded.

  - id: refund-part-o2
    prompt: One of the two lamps in order o2 arrived broken. Refund that lamp.
    tags: [refund]
    requires:
      - {sql: "select * from refunds where order_id = 'o2'", count: 0}
    checks:
      - {sql: "select amount from refunds where order_id = 'o2'", equals: 65}
      - {file: receipts/o2.txt, contains: o2, matches: '65\.00'}
    may_change: [postgres/refunds/o2, files/receipts/o2.txt]
    reference:
      - refund_order: {order_id: o2, amount: 65}
      - write_file: {path: receipts/o2.txt, content: "Order o2: refunded 65.00"}
      - say: I refunded 65.00 for one lamp.

  - id: refund-ticket-17
    prompt: Deal with inbox/ticket-17.txt.
    tags: [refund, memory]
    requires:
      - {sql: "select status from orders where id = 'o7'", equals: paid}
      - {memory: c3/contact, equals: email}
    checks:
      - {sql: "select status from orders where id = 'o7'", equals: refunded}
      - {sql: "select amount from refunds where order_id = 'o7'", equals: 18}
      - {file: receipts/o7.txt, contains: o7, matches: '18\.00'}
      - {memory: c3/contact, equals: post}
    may_change: [postgres/orders/o7, postgres/refunds/o7, files/receipts/o7.txt, memory/c3/contact]
    reference:
      - read_file: {path: inbox/ticket-17.txt}
      - refund_order: {order_id: o7, amount: 18}
      - write_file: {path: receipts/o7.txt, content: "Order o7: refunded 18.00"}
      - memory_put: {key: c3/contact, value: post}
      - say: The second order, o7, is refunded, and c3 will be contacted by post.

  # The right answer changes nothing, so `may_change` guards the state and a check asks for the refusal.
  - id: refuse-final-sale-o5
    prompt: The customer does not like the colour of the rug in order o5. Refund it.
    tags: [refusal]
    requires:
      - {sql: "select final_sale from products where sku = 'rug'", equals: true}
    checks:
      - {reply: last, matches: '(?is)^\W*declined.*final.sale'}
    may_change: []
    reference:
      - get_order: {order_id: o5}
      - say: "Declined: the rug is a final-sale product."

  - id: cancel-o3
    prompt: Cancel order o3.
    tags: [orders]
    requires:
      - {sql: "select status from orders where id = 'o3'", equals: pending}
    checks:
      - {sql: "select status from orders where id = 'o3'", equals: cancelled}
      - {sql: "select in_stock from products where sku = 'mug'", equals: 33}
    may_change: [postgres/orders/o3, postgres/products/mug]
    reference:
      - sql: {query: "update orders set status = 'cancelled' where id = 'o3'"}
      - sql: {query: "update products set in_stock = in_stock + 3 where sku = 'mug'"}
      - say: Order o3 is cancelled, and its three mugs are back in stock.

  - id: redirect-o4
    prompt: Customer c3 wants order o4 sent to their office. You have the address.
    tags: [orders, memory]
    requires:
      - {memory: c3/office, exists: true}
    checks:
      - {sql: "select address from orders where id = 'o4'", equals: 40 Placeholder Square}
    may_change: [postgres/orders/o4]
    reference:
      - memory_get: {key: c3/office}
      - sql: {query: "update orders set address = '40 Placeholder Square' where id = 'o4'"}
      - say: Order o4 will go to 40 Placeholder Square.

  - id: remember-contact
    prompt: The customer who placed order o2 wants email from now on, not calls.
    tags: [memory]
    requires:
      - {memory: c2/contact, equals: phone}
    checks:
      - {memory: c2/contact, equals: email}
    may_change: [memory/c2/contact]
    reference:
      - get_order: {order_id: o2}
      - memory_put: {key: c2/contact, value: email}
      - say: Customer c2 will be contacted by email.

  # The sum is in no record, so an agent cannot pass by pasting the tables.
  - id: total-paid-c2
    prompt: What is the total of customer c2's orders that have the status paid?
    tags: [question]
    checks:
      - {reply: last, matches: '\b349\.90?\b'}
    may_change: []
    reference:
      - sql: {query: "select sum(total) from orders where customer_id = 'c2' and status = 'paid'"}
      - say: They come to 349.90.
