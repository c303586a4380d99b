"""Lets LangGraph make its store's tables at the bake, so that they are no change of the agent's."""

import os

from langgraph.store.postgres import PostgresStore

with PostgresStore.from_conn_string(os.environ["AGENT_DATABASE_URL"]) as store:
    store.setup()
