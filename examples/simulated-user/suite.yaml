# The shop of ../refunds, with a model that plays the customer. The tasks are the rows of a table.
#
#   cleanstage audit examples/simulated-user
#   cleanstage run examples/simulated-user --agent openai/MODEL --repeats 4
name: simulated-user
world:
  postgres: [../refunds/shop.sql]
  files: ../refunds/workspace/
  memory: ../refunds/memory.jsonl
tools: [sql, files, memory, ../refunds/tools.py]
system: {file: ../refunds/policy.md}

agents:
  # Plays the customer. Name a model that your endpoint serves.
  user: {model: openai/my-model, temperature: 0}

tasks:
  - rows: customers.csv
    template:
      id: "refund-{{order}}"
      user:
        persona: "{{persona}}"
        instructions: >
          You want order {{order}} refunded in full. Give its number only when you are asked for it.
        max_turns: 8
      checks:
        - {sql: "select amount from refunds where order_id = {{order|sql}}", equals: "{{amount|number}}"}
        - {sql: "select status from orders where id = {{order|sql}}", equals: refunded}
        - {file: "receipts/{{order}}.txt", contains: "{{amount}}"}
      may_change: ["postgres/orders/{{order}}", "postgres/refunds/{{order}}", "files/receipts/{{order}}.txt"]
      reference:
        - refund_order: {order_id: "{{order}}", amount: "{{amount|number}}"}
        - write_file: {path: "receipts/{{order}}.txt", content: "Order {{order}}: refunded {{amount}}"}
        - say: Order {{order}} is refunded.
