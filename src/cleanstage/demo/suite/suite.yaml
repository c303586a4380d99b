name: demo
world:
  postgres: [shop.sql]
tools: [sql, files]
tasks:
  - id: refund-o1
    prompt: Refund order o1 and leave a receipt.
    requires:
      - {sql: "select status from orders where id = 'o1'", equals: paid}
    checks:
      - {sql: "select status from orders where id = 'o1'", equals: refunded}
      - {file: receipts/o1.txt, contains: Refunded o1}
    may_change: [postgres/orders/o1, files/receipts/o1.txt]
    reference:
      - sql: {query: "update orders set status = 'refunded' where id = 'o1'"}
      - write_file: {path: receipts/o1.txt, content: Refunded o1}
      - say: Order o1 is refunded.
