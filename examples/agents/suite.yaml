# One task, and each way to bring an agent to it. docs/agents.md explains them.
#
#   export OPENAI_BASE_URL=… OPENAI_API_KEY=…
#   cleanstage run examples/agents --agent openai-sdk/MODEL --agent framework/MODEL
#
# AGENT/MODEL puts your model in the place of `my-model`.
name: agents
world:
  postgres: shop.sql
tools:
  - sql
  - {mcp: python3 policy.py, files: server/, pip: requirements.txt}
system: >-
  You are a shop's support agent. The database has the table orders(id, status, total).
  Look up the fee before a refund, and tell the customer the amount that they get back.

agents:
  # The built-in loop, on the server of compose/model.yaml.
  local: {model: openai/smollm2, base_url: "http://127.0.0.1:8080/v1", temperature: 0, max_tokens: 128, stream: true}

  # A function that needs no package. Its tool is its own.
  function: {python: "support:reply", files: plain/, model: openai/my-model}

  openai-sdk: &openai
    command: python3 /agent/with_openai.py
    files: sdk/
    pip: requirements.txt
    model: openai/my-model
  anthropic-sdk: &anthropic
    <<: *openai
    command: python3 /agent/with_anthropic.py
    model: anthropic/my-model
  framework: &framework
    <<: *openai
    command: python3 /agent/with_framework.py

  openai-sdk-streamed: {<<: *openai, env: {STREAM: 1}}
  anthropic-sdk-streamed: {<<: *anthropic, env: {STREAM: 1}}
  framework-streamed: {<<: *framework, env: {STREAM: 1}}

tasks:
  - id: refund-o1
    prompt: Please refund order o1.
    requires:
      - {sql: "select status from orders where id = 'o1'", equals: paid}
    checks:
      - {sql: "select status from orders where id = 'o1'", equals: refunded}
      - {called: refund_fee, exists: true}
      - {reply: last, contains: "38"}
    may_change: [postgres/orders/o1]
    reference:
      - sql: {query: "select total from orders where id = 'o1'"}
      - refund_fee: {total: 40}
      - sql: {query: "update orders set status = 'refunded' where id = 'o1'"}
      - say: Order o1 is refunded. You get 38 back.
