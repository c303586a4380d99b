import collections
import csv
import json
import os

totals = collections.Counter()
with open(os.environ["ORDERS"]) as file:
    for order in csv.DictReader(file):
        totals[order["status"]] += int(order["amount"])
print(json.dumps(totals))
