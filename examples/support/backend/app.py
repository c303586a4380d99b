"""The shop's API. It knows nothing of cleanstage, and leaves the returns policy to its caller."""

import json
import os
import urllib.request
from contextlib import asynccontextmanager
from decimal import Decimal

import psycopg
from fastapi import FastAPI, HTTPException
from psycopg.rows import dict_row
from pydantic import BaseModel


def connect():
    return psycopg.connect(os.environ["DATABASE_URL"], row_factory=dict_row)


@asynccontextmanager
async def lifespan(app):
    with connect() as db:
        db.execute("insert into deployments default values")
    yield


app = FastAPI(lifespan=lifespan)


class Refund(BaseModel):
    amount: Decimal


@app.get("/health")
def health():
    return {"ok": True}


@app.get("/orders/{order_id}")
def read_order(order_id: str):
    with connect() as db:
        order = db.execute("select * from orders where id = %s", [order_id]).fetchone()
    if order is None:
        raise HTTPException(404, f"there is no order {order_id}")
    return order


@app.post("/orders/{order_id}/refunds", status_code=201)
def refund(order_id: str, body: Refund):
    read_order(order_id)
    with connect() as db:
        db.execute("update orders set status = 'refunded' where id = %s", [order_id])
        query = "insert into refunds (order_id, amount) values (%s, %s) returning *"
        return db.execute(query, [order_id, body.amount]).fetchone()


@app.post("/orders/{order_id}/escalations", status_code=201)
def escalate(order_id: str):
    ticket = {"order": order_id, "customer": read_order(order_id)["customer_id"]}
    request = urllib.request.Request(
        f"{os.environ['HELPDESK_URL']}/tickets",
        json.dumps(ticket).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=10) as response:
        return json.load(response)
