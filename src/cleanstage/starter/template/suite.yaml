# yaml-language-server: $schema=suite.schema.json
name: starter

# What every trial starts with, in a container of its own.
world:
  postgres: [seed.sql]
  files: workspace/       # becomes /workspace

tools: [sql, files]       # also: shell, memory, or a .py file of @tool functions
system: You run a help desk. Tickets are in PostgreSQL, and notes are in your working folder.

# `noop`, `reference`, openai/MODEL and anthropic/MODEL need no entry here.
# agents:
#   local: {model: openai/my-model, base_url: "http://127.0.0.1:8080/v1"}
#   mine: {command: python3 /agent/main.py, files: my_agent/}     # your own program

tasks:
  - id: close-solved
    prompt: Read handover.txt, and set the ticket that was solved to 'closed'.
    requires:             # must hold at the start, or the agent does not run
      - {sql: "select status from tickets where id = 2", equals: open}
    checks:               # must hold at the end
      - {sql: "select status from tickets where id = 2", equals: closed}
    may_change: [postgres/tickets/2]      # any other change fails the trial
    reference:            # one right solution, which the audit plays and mutates
      - read_file: {path: handover.txt}
      - sql: {query: "update tickets set status = 'closed' where id = 2"}
      - say: Ticket 2 is closed.

  - id: find-closed
    prompt: What is the subject of the one closed ticket? Name no other.
    checks:
      # Without `not_contains`, an agent could pass by pasting the whole table.
      - {reply: last, contains: home page, not_contains: invoice, ignore_case: true}
    may_change: []
    reference:
      - sql: {query: "select subject from tickets where status = 'closed'"}
      - say: Typo on the home page.
