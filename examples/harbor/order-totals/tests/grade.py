import json
import os
from pathlib import Path

file = Path("totals.json")
totals = json.loads(file.read_text()) if file.exists() else {}
expected = {"paid": int(os.environ["PAID"]), "refunded": 5}
print(json.dumps({"reward": sum(totals.get(status) == total for status, total in expected.items()) / 2}))
