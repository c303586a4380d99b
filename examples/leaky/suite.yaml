# Broken on purpose. Every trial has its own container, but they all share one Redis, so a trial
# that does nothing passes on the note that an earlier one left.
#
#   docker compose -f compose/redis.yaml up -d --build
#   cleanstage audit examples/leaky
#
# The mend is one line of workspace/notes.py: put CLEANSTAGE_TRIAL into PREFIX.
name: leaky
world:
  files: workspace/
  external:
    notes:
      address: "127.0.0.1:6379"
      disposable: true
      probe: python3 notes.py list
tools: [shell]
system: Keep the team's notes with `python3 notes.py set KEY TEXT`.

tasks:
  - id: note-o1
    prompt: Under the key o1, note the one word "refunded".
    checks:
      - {command: python3 notes.py get o1, equals: refunded}
    may_change: []
    reference:
      - shell: {command: python3 notes.py set o1 refunded}
      - say: Noted.
