"""What the page may send. Its script is trusted with nothing."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from consensus.adapters.review.index import View
from consensus.answers.canonical import storable

Text = Annotated[str, AfterValidator(storable)]
Action = Literal["", "type", "pick", "confirm", "add", "change kind", "remove", "confirm all", "clear", "allow", "deny"]


class PageRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    tab: Annotated[Text, Field(max_length=100)] = ""
    by: Text = ""

    # The place in the list:
    view: View = "needs"
    search: Annotated[Text, Field(max_length=1000)] = ""
    page: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    passed: list[Text] = []  # The records that this tab has skipped.

    # The record, as the person saw it:
    id: Text = ""
    stamp: Annotated[Text, Field(max_length=40)] = ""

    action: Action = ""
    stays: bool = False  # Even if this finishes the record.
    address: Text = ""
    text: Text = ""
    number: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0  # Of a choice, an edit or a document.
    span: tuple[int, int] = (0, 0)

    @property
    def origin(self) -> str:
        return f"tab {self.tab}"
