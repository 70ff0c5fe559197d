"""What is wanted from each invoice."""

from pydantic import BaseModel


class Line(BaseModel):
    item: str
    quantity: int
    unit_price: float


class Invoice(BaseModel):
    vendor: str
    number: str
    lines: list[Line]
    total: float
