"""A web service for gunicorn. A request builds a long list and keeps a few items; FIXED=1 streams them."""
import os

from flask import Flask

app = Flask(__name__)
featured = []


def load_products():
    for number in range(400_000):
        yield f"product {number:090}"


@app.get("/featured")
def choose_featured():
    products = load_products() if os.environ.get("FIXED") else list(load_products())
    featured.extend(product for product in products if product.endswith("000"))
    return str(os.getpid())


@app.get("/count")
def count():
    return str(len(featured))
