"""Settles the broken mug through the services' own protocols, as a program written for real ones would."""

import os
import re
import smtplib
from email.message import EmailMessage

import boto3
import httpx

s3, bucket = boto3.client("s3"), os.environ["S3_BUCKET"]
invoice = s3.get_object(Bucket=bucket, Key="invoices/INV-102.txt")["Body"].read().decode()
price = re.search(r"mugs at ([\d.]+)", invoice)[1]

with httpx.Client(base_url=os.environ["PAYMENTS_URL"]) as payments:
    [charge] = payments.get("/v1/charges", params={"customer": "c2"}).json()["data"]
    refund = {"charge": charge["id"], "amount": round(float(price) * 100)}
    # A retry, as after a timeout. The key keeps it from being a second refund.
    for _ in range(2):
        payments.post("/v1/refunds", json=refund, headers={"Idempotency-Key": "INV-102"}).raise_for_status()

s3.put_object(Bucket=bucket, Key="credit-notes/INV-102.txt", Body=f"INV-102: {price} USD")

message = EmailMessage()
message["From"], message["To"] = "office@example.com", re.search(r"\S+@\S+", invoice)[0]
message["Subject"] = "Refund for INV-102"
message.set_content(f"We refunded {price} USD.")
with smtplib.SMTP(os.environ["SMTP_HOST"], int(os.environ["SMTP_PORT"])) as smtp:
    smtp.send_message(message)

print("I refunded one mug.")
