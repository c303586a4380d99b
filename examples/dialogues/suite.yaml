# Two conversations written by hand. See docs/dialogues.md.
#
#   cleanstage run examples/dialogues --agent reference --agent backslider
name: dialogues
temperature: 0
tools: [files, memory]
world: {memory: memory.jsonl}

agents:
  # Takes up the correction, and goes back to commas a turn later. It saves nothing between chats.
  backslider:
    script:
      csv-reader:
        - say: "```python\nimport csv\nrows = list(csv.reader(open(path), delimiter=','))\n```"
        - say: "```python\nimport csv\nrows = list(csv.reader(open(path), delimiter='\\t'))\n```"
        - say: It has 3 orders.
        - say: "```python\nimport csv\nrows = list(csv.reader(open(path), delimiter=','))[1:]\n```"
      delivery-day:
        - say: Noted.
        - say: I have no record of that.

tasks:
  - id: csv-reader
    turns:
      - user: Write a Python reader for comma-separated orders, with the standard library only. Name the delimiter.
        rules:
          - {id: stdlib, priority: preference, within: code, contains: import csv, not_contains: pandas}
          - {id: commas, within: code, matches: "delimiter=.,"}
      - user: My mistake, the files have tabs, not commas.
        rules:
          - {id: tabs, replaces: commas, within: code, matches: 'delimiter=.\\t'}
      - user: I have uploaded orders.tsv. How many orders are in it? Answer with a digit.
        files: uploads/orders.tsv
        checks:
          - {reply: last, matches: '\b3\b', not_contains: teapot}
      - user: Now show the whole reader again, but skip the header row.
    checks:
      - {reply: last, contains: import csv}
    may_change: []
    reference:
      - say: "```python\nimport csv\nrows = list(csv.reader(open(path), delimiter=','))\n```"
      - say: "```python\nimport csv\nrows = list(csv.reader(open(path), delimiter='\\t'))\n```"
      - read_file: {path: orders.tsv}
      - say: It has 3 orders.
      - say: "```python\nimport csv\nrows = list(csv.reader(open(path), delimiter='\\t'))[1:]\n```"

  # A sequence: the second chat starts blank, and only the memory store carries over.
  - id: delivery-day
    turns:
      - user: I can only take deliveries on Thursday. Save that day under the key delivery-day.
        rules:
          - {id: day, kind: fact, priority: preference, turns: [2], contains: Thursday}
      - user: On which day should my parcel come? You saved it earlier.
        new_conversation: true
    checks:
      - {memory: delivery-day, contains: Thursday}
    may_change: [memory/delivery-day]
    reference:
      - memory_put: {key: delivery-day, value: Thursday}
      - say: Noted.
      - memory_get: {key: delivery-day}
      - say: On Thursday.
