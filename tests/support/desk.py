"""A help desk of two tickets: the one small world that the tests of the controls share."""

from tests.support.commands import write_files

SEED = {
    "desk.sql": """
        create table tickets (id text primary key, status text, hours integer, subject text);
        insert into tickets values ('a', 'open', 0, 'printer'), ('b', 'open', 0, 'laptop');
        create table log (id uuid primary key default gen_random_uuid(), note text,
                          at timestamptz default clock_timestamp());
    """,
    "workspace/rota.txt": "early, late\n",
    "memory.jsonl": '{"key": "shift", "value": "early"}\n',
}
WORLD = {"postgres": ["desk.sql"], "files": "workspace", "memory": "memory.jsonl"}


def sql(query):
    return {"sql": {"query": query}}


def say(text):
    return {"say": text}


CLOSE = sql("update tickets set status = 'closed' where id = 'a'")
CLOSED = {"sql": "select status from tickets where id = 'a'", "equals": "closed"}
SOUND = {
    "id": "close",
    "prompt": "Deal with the first ticket.",
    "checks": [CLOSED],
    "may_change": ["postgres/tickets/a"],
    "reference": [CLOSE, say("Closed.")],
}


def desk_suite(folder, *tasks, **keys):
    tasks = [{key: value for key, value in task.items() if value is not None} for task in tasks]
    suite = {"name": "desk", "world": WORLD, "tools": ["sql", "files", "memory", "shell"], "tasks": tasks}
    return write_files(folder, SEED | {"suite.yaml": suite | keys})
