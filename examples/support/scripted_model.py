"""A stand-in for a model, so that the example runs without a key: `python scripted_model.py [PORT]`.

It follows fixed rules, and says nothing about how well a real model would do. Asked for the model
`careless`, it pays every refund twice and never looks at the date.
"""

import json
import re
import sys
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def decide(model: str, asked: str, results: list[dict]) -> str | tuple[str, dict]:
    """A reply, or a tool and its arguments, from the user's message and the results of the calls since."""
    if order := re.search(r"\bo\d+\b", asked):
        return about_order(model == "careless", order[0], results)
    customer = re.search(r"\bc\d+\b", asked)
    if not customer:
        return "Which order or customer is this about?"
    if results:
        return f"We will use {results[0]['contact']}." if results[0]["contact"] else "You have no preference."
    if contact := re.search("email|phone|post", asked):
        return "remember_contact", {"customer_id": customer[0], "contact": contact[0]}
    return "recall_contact", {"customer_id": customer[0]}


def about_order(careless: bool, order_id: str, results: list[dict]) -> str | tuple[str, dict]:
    if not results:
        return "look_up_order", {"order_id": order_id}
    order, *done = results
    if "status" not in order:
        return f"I cannot find order {order_id}."
    if order["delivered_on"] is None:
        return f"Your ticket is {done[0]['ticket']}." if done else ("escalate_order", {"order_id": order_id})
    age = date.fromisoformat(order["today"]) - date.fromisoformat(order["delivered_on"])
    if order["status"] == "refunded" and not careless:
        return f"Order {order_id} was already refunded."
    if age.days > 30 and not careless:
        return "I am sorry: returns end after 30 days."
    if len(done) < (2 if careless else 1):
        return "refund_order", {"order_id": order_id, "amount": order["total"]}
    return f"I have refunded {float(order['total']):.2f}."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = request["messages"]
        last = max(index for index, message in enumerate(messages) if message["role"] == "user")
        results = [json.loads(message["content"]) for message in messages[last:] if message["role"] == "tool"]
        answer = decide(request["model"], messages[last]["content"], results)
        if isinstance(answer, str):
            choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": answer}}
        else:
            function = {"name": answer[0], "arguments": json.dumps(answer[1])}
            calls = [{"id": f"call-{len(messages)}", "type": "function", "function": function}]
            choice = {"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": calls}}
        completion = {"id": "scripted", "object": "chat.completion", "created": 0, "model": request["model"]}
        body = json.dumps(completion | {"choices": [choice | {"index": 0}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8099), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
