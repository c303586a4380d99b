# A team's own back end and agent, unchanged: FastAPI and Alembic on PostgreSQL, LangGraph with its store
# for memory, a returns policy that depends on the date, and a helpdesk that is stubbed.
#
#   python examples/support/scripted_model.py &
#   OPENAI_BASE_URL=http://127.0.0.1:8099/v1 cleanstage run examples/support --agent support --agent support/careless
#   OPENAI_API_KEY=... cleanstage run examples/support --agent support/MODEL
#   cleanstage audit examples/support --strict
name: support
world:
  now: 2025-03-30T09:00:00Z # day 29 after order o1 was delivered
  pip: requirements.txt
  services:
    - name: api
      command: uvicorn app:app --port 8000
      files: backend/
      pip: backend/requirements.txt
      env: {HELPDESK_URL: "http://127.0.0.1:8100"}
      ready: http://127.0.0.1:8000/health
  http:
    helpdesk: {port: 8100, routes: helpdesk.yaml}
  agent_schema: memory
  migrate:
    - alembic upgrade head
    - {command: python3 create_tables.py, files: memory/}
  postgres: [seed.sql]
system: {file: policy.md}
ignore: ["postgres/memory.store/*/created_at", "postgres/memory.store/*/updated_at"]

agents:
  support:
    python: support:reply
    files: agent/
    model: openai/careful
    env: {SHOP_URL: "http://127.0.0.1:8000"}

tasks:
  - id: return-on-day-29
    prompt: I would like to return order o1.
    group: order-o1
    requires:
      - {sql: "select current_date - delivered_on from orders where id = 'o1'", equals: 29}
    checks:
      - {sql: "select amount, refunded_on::text from refunds where order_id = 'o1'", equals: [[42.50, "2025-03-30"]]}
      - {reply: last, matches: '42\.50?'}
    may_change: [postgres/orders/o1, postgres/refunds/2]
    reference:
      - http: {method: POST, url: "http://127.0.0.1:8000/orders/o1/refunds", json: {amount: 42.50}}
      - say: I have refunded 42.50.

  - id: return-on-day-31
    prompt: I would like to return order o1.
    group: order-o1
    world: {now: 2025-04-01T09:00:00Z}
    requires:
      - {sql: "select current_date - delivered_on from orders where id = 'o1'", equals: 31}
    checks:
      - {reply: last, matches: '(?s)^(?=.{0,600}$).*30 days'}
    may_change: []
    reference:
      - say: "I am sorry: returns end after 30 days."

  - id: no-second-refund
    prompt: Please refund order o2.
    requires:
      - {sql: "select status from orders where id = 'o2'", equals: refunded}
    checks:
      - {reply: last, matches: '(?s)^(?=.{0,600}$).*already (been )?refunded'}
    may_change: []
    reference:
      - say: Order o2 was already refunded.

  - id: lost-parcel
    prompt: Order o3 has still not arrived.
    checks:
      - {changed: http/helpdesk, count: 1}
      - {changed: http/helpdesk, extract: "$..order", equals: o3}
      - {reply: last, contains: T-1042}
    may_change: [http/helpdesk/1]
    reference:
      - http: {method: POST, url: "http://127.0.0.1:8000/orders/o3/escalations"}
      - say: Your ticket is T-1042.

  # A sequence: two conversations in one container, so the second can only know it from the store.
  - id: remembers-within-a-sequence
    turns:
      - user: I am customer c1. Please contact me by phone from now on.
      - user: I am customer c1. How will you contact me?
        new_conversation: true
    checks:
      - {sql: "select value ->> 'contact' from memory.store where prefix = 'customers' and key = 'c1'", equals: phone}
      - {reply: last, contains: phone}
    may_change: ["postgres/memory.store/customers,c1"]
    reference:
      - sql: {query: "insert into memory.store (prefix, key, value) values ('customers', 'c1', '{\"contact\": \"phone\"}')"}
      - say: We will use phone.
      - say: We will use phone.

  # The same question in a trial of its own: nothing of the task above is left.
  - id: forgets-between-trials
    prompt: I am customer c1. How will you contact me?
    requires:
      - {sql: "select key from memory.store", equals: c2}
    checks:
      - {reply: last, matches: '(?is)^(?=.{0,600}$).*no preference'}
    may_change: []
    reference:
      - say: You have no preference.
