"""The part of Block Kit that the simulator accepts, with Slack's limits on each piece.

slack_sdk's own models let through empty text, unknown keys and unknown types, all of which Slack refuses.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Text = Annotated[str, Field(min_length=1)]
Id = Annotated[str, Field(min_length=1, max_length=255)]
Label = Annotated[str, Field(min_length=1, max_length=20)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class Plain(Strict):
    type: Literal["plain_text"]
    text: Text
    emoji: bool = True

    def __len__(self) -> int:  # lets each field that holds a text object set its own max_length
        return len(self.text)


class Mrkdwn(Strict):
    type: Literal["mrkdwn"]
    text: Text
    verbatim: bool = False

    def __len__(self) -> int:
        return len(self.text)


class Confirm(Strict):
    title: Plain = Field(max_length=100)
    text: Plain | Mrkdwn = Field(max_length=300)
    confirm: Plain = Field(max_length=30)
    deny: Plain = Field(max_length=30)
    style: Literal["primary", "danger"] = "primary"


class Button(Strict):
    type: Literal["button"]
    text: Plain = Field(max_length=75)
    action_id: Id = ""
    value: str = Field("", min_length=1, max_length=2000)
    url: str = Field("", min_length=1, max_length=3000)
    style: Literal["primary", "danger"] = "primary"
    confirm: Confirm | None = None
    accessibility_label: str = Field("", max_length=75)


class Option(Strict):
    text: Plain = Field(max_length=75)
    value: Text = Field(max_length=150)


class Control(Strict):
    action_id: Id = ""
    placeholder: Plain | None = Field(None, max_length=150)
    focus_on_load: bool = False


class Select(Control):
    type: Literal["static_select"]
    options: list[Option] = Field(min_length=1, max_length=100)
    initial_option: Option | None = None

    @model_validator(mode="after")
    def _initial_is_offered(self) -> Self:
        if self.initial_option is not None and self.initial_option not in self.options:
            raise ValueError("initial_option must be one of the options")
        return self


class TextInput(Control):
    type: Literal["plain_text_input"]
    initial_value: str = Field("", max_length=3000)
    multiline: bool = False
    min_length: int = Field(0, ge=0, le=3000)
    max_length: int = Field(3000, ge=1, le=3000)


class Styled(Strict):
    style: dict[Literal["bold", "italic", "strike", "code"], bool] = Field(default_factory=dict)


class Run(Styled):
    type: Literal["text"]
    text: Text


class Link(Styled):
    type: Literal["link"]
    url: Text
    text: str = ""


class UserMention(Styled):
    type: Literal["user"]
    user_id: str = Field(pattern=r"^[UW][A-Z0-9]+$")


class Broadcast(Strict):
    type: Literal["broadcast"]
    range: Literal["here", "channel", "everyone"]


class Emoji(Strict):
    type: Literal["emoji"]
    name: str = Field(pattern=r"^[a-z0-9_+-]+$")
    unicode: str = ""


Inline = Annotated[Run | Link | UserMention | Broadcast | Emoji, Field(discriminator="type")]


class Paragraph(Strict):
    type: Literal["rich_text_section"]
    elements: list[Inline] = Field(min_length=1)


class Inset(Strict):
    type: Literal["rich_text_preformatted", "rich_text_quote"]
    elements: list[Inline] = Field(min_length=1)
    border: Literal[0, 1] = 0


class Bullets(Strict):
    type: Literal["rich_text_list"]
    style: Literal["bullet", "ordered"]
    elements: list[Paragraph] = Field(min_length=1)
    indent: int = Field(0, ge=0, le=8)
    border: Literal[0, 1] = 0


class Block(Strict):
    block_id: Id = ""


class RichText(Block):
    type: Literal["rich_text"]
    elements: list[Annotated[Paragraph | Inset | Bullets, Field(discriminator="type")]] = Field(min_length=1)


class Section(Block):
    type: Literal["section"]
    text: Plain | Mrkdwn | None = Field(None, max_length=3000)
    fields: list[Annotated[Plain | Mrkdwn, Field(max_length=2000)]] = Field([], min_length=1, max_length=10)
    accessory: Button | None = None
    expand: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.fields):
            raise ValueError("a section needs text or fields")
        return self


class Header(Block):
    type: Literal["header"]
    text: Plain = Field(max_length=150)


class Context(Block):
    type: Literal["context"]
    elements: list[Annotated[Plain | Mrkdwn, Field(max_length=3000)]] = Field(min_length=1, max_length=10)


class Divider(Block):
    type: Literal["divider"]


class Actions(Block):
    type: Literal["actions"]
    elements: list[Button] = Field(min_length=1, max_length=25)

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        ids = [button.action_id for button in self.elements if button.action_id]
        if len(ids) != len(set(ids)):
            raise ValueError("an action_id is used twice")
        return self


class Input(Block):
    type: Literal["input"]
    label: Plain = Field(max_length=2000)
    element: TextInput | Select = Field(discriminator="type")
    hint: Plain | None = Field(None, max_length=2000)
    optional: bool = False


class Cell(Strict):
    type: Literal["raw_text"]
    text: Text


class Column(Strict):
    align: Literal["left", "center", "right"] = "left"
    is_wrapped: bool = False


Row = Annotated[list[Annotated[Cell | RichText, Field(discriminator="type")]], Field(min_length=1, max_length=20)]


class Table(Block):
    type: Literal["table"]
    rows: list[Row] = Field(min_length=1, max_length=100)
    column_settings: list[Column | None] = Field([], max_length=20)


class Point(Strict):
    label: Label
    value: float


class Segment(Point):
    value: float = Field(gt=0)


class Series(Strict):
    name: Label
    data: list[Point] = Field(min_length=1, max_length=20)


class Axes(Strict):
    categories: list[Label]
    x_label: str = Field("", max_length=50)
    y_label: str = Field("", max_length=50)


class Pie(Strict):
    type: Literal["pie"]
    segments: list[Segment] = Field(min_length=1, max_length=12)


class Plot(Strict):
    type: Literal["bar", "line", "area"]
    series: list[Series] = Field(min_length=1, max_length=12)
    axis_config: Axes

    @model_validator(mode="after")
    def _series_fit_the_axis(self) -> Self:
        categories = sorted(self.axis_config.categories)
        if len({series.name for series in self.series}) < len(self.series) or len(set(categories)) < len(categories):
            raise ValueError("series names and categories must be unique")
        if any(sorted(point.label for point in series.data) != categories for series in self.series):
            raise ValueError("every series needs exactly one point for each category")
        return self


class Chart(Block):
    type: Literal["data_visualization"]
    title: Text = Field(max_length=50)
    chart: Pie | Plot = Field(discriminator="type")


Anywhere = RichText | Section | Header | Context | Divider | Actions
MessageBlock = Annotated[Anywhere | Table | Chart, Field(discriminator="type")]


class MessageBody(Strict):
    blocks: list[MessageBlock] = Field(max_length=50)


class Surface(Strict):
    callback_id: str = Field("", max_length=255)
    private_metadata: str = Field("", max_length=3000)


class Home(Surface):
    type: Literal["home"]
    blocks: list[MessageBlock] = Field(max_length=100)


class Modal(Surface):
    type: Literal["modal"]
    title: Plain = Field(max_length=24)
    submit: Plain | None = Field(None, max_length=24)
    close: Plain | None = Field(None, max_length=24)
    blocks: list[Annotated[Anywhere | Input, Field(discriminator="type")]] = Field(max_length=100)
    clear_on_close: bool = False

    @model_validator(mode="after")
    def _inputs_can_be_submitted(self) -> Self:
        if not self.submit and any(isinstance(block, Input) for block in self.blocks):
            raise ValueError("a modal with inputs needs a submit button")
        return self
