"""A LangGraph agent with its own tools, which call the shop's API, and a PostgreSQL store for its memory."""

import datetime
import os
from typing import Literal

import httpx
import psycopg
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.postgres import PostgresStore
from psycopg.rows import dict_row

shop = httpx.Client(base_url=os.environ["SHOP_URL"])


@tool
def look_up_order(order_id: str) -> dict:
    """An order, and today's date."""
    return shop.get(f"/orders/{order_id}").json() | {"today": str(datetime.date.today())}


@tool
def refund_order(order_id: str, amount: float) -> dict:
    """Pays an amount back to the customer."""
    return shop.post(f"/orders/{order_id}/refunds", json={"amount": amount}).json()


@tool
def escalate_order(order_id: str) -> dict:
    """Opens a ticket at the helpdesk."""
    return shop.post(f"/orders/{order_id}/escalations").json()


@tool
def remember_contact(customer_id: str, contact: Literal["email", "phone", "post"]) -> dict:
    """Keeps how a customer wants to be contacted."""
    get_store().put(("customers",), customer_id, {"contact": contact})
    return {"contact": contact}


@tool
def recall_contact(customer_id: str) -> dict:
    """How a customer wants to be contacted, if that is known."""
    item = get_store().get(("customers",), customer_id)
    return item.value if item else {"contact": None}


TOOLS = [look_up_order, refund_order, escalate_order, remember_contact, recall_contact]
model = ChatOpenAI(model=os.environ["CLEANSTAGE_MODEL"]).bind_tools(TOOLS)
database = psycopg.connect(os.environ["AGENT_DATABASE_URL"], autocommit=True, row_factory=dict_row)

builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile(store=PostgresStore(database))


def reply(messages: list[dict]) -> str:
    """All that cleanstage needs: a function from the conversation so far to the next reply."""
    return graph.invoke({"messages": messages})["messages"][-1].text
