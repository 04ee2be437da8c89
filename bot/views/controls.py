"""Buttons and menus that outlive a restart, because all that they know is in their custom id."""

import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import discord
from discord import ButtonStyle, ui

from bot.runtime.errors import Refusal
from engine import EngineError

AnyInteraction = discord.Interaction[Any]
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[None]])
_handlers: dict[str, Callable[..., Awaitable[None]]] = {}
_in_private: set[str] = set()

log = logging.getLogger(__name__)


def on_press(verb: str, *, in_private: bool = False) -> Callable[[Handler], Handler]:
    """Register what a control does. It gets the interaction, the control's arguments and any choice, as strings.

    Anyone who can see a control can press it, so each handler checks the presser itself. Only one that is
    `in_private` works in a direct message too.
    """

    def register(handler: Handler) -> Handler:
        _handlers[verb] = handler
        _in_private.update([verb] * in_private)
        return handler

    return register


class Button(ui.DynamicItem[ui.Button[ui.View]], template=r"parley:.+"):
    @classmethod
    async def from_custom_id(cls, interaction: discord.Interaction, item: Any, match: re.Match[str], /) -> Self:
        return cls(item)

    async def callback(self, interaction: Any) -> None:
        await _dispatch(interaction, self.custom_id)


class Menu(ui.DynamicItem[ui.Select[ui.View]], template=r"parley-menu:.+"):
    @classmethod
    async def from_custom_id(cls, interaction: discord.Interaction, item: Any, match: re.Match[str], /) -> Self:
        return cls(item)

    async def callback(self, interaction: Any) -> None:
        await _dispatch(interaction, self.custom_id, *self.item.values)


class TextPrompt(ui.Modal):
    """Asks for one piece of text. Unlike a button, an open prompt does not survive a restart."""

    def __init__(
        self,
        title: str,
        label: str,
        then: Callable[[AnyInteraction, str], Awaitable[None]],
        *,
        limit: int,
        default: str | None = None,
        required: bool = True,
    ) -> None:
        super().__init__(title=title, timeout=30 * 60)
        self._then = then
        self._input: ui.TextInput[Self] = ui.TextInput(
            custom_id="text",
            style=discord.TextStyle.paragraph,
            default=default and default[:limit],
            max_length=limit,
            required=required,
        )
        self.add_item(ui.Label(text=label, component=self._input))

    async def on_submit(self, interaction: Any, /) -> None:
        try:
            await self._then(interaction, self._input.value.strip())
        except Exception as error:
            await tell_error(interaction, error)


def button(label: str, *call: object, style: ButtonStyle = ButtonStyle.secondary, disabled: bool = False) -> Button:
    """A button that calls a handler. `call` is its verb, then its arguments."""
    custom_id = ":".join(map(str, ("parley", *call)))
    return Button(ui.Button(label=label, custom_id=custom_id, style=style, disabled=disabled))


def menu(placeholder: str, options: list[discord.SelectOption], *call: object) -> Menu:
    return Menu(
        ui.Select(placeholder=placeholder, options=options, custom_id=":".join(map(str, ("parley-menu", *call))))
    )


def rows(*lines: Sequence[ui.Item[Any]]) -> ui.View:
    view = ui.View(timeout=None)
    for index, line in enumerate(filter(None, lines)):
        for item in line:
            item.row = index
            view.add_item(item)
    # The registered classes answer every press. A running view would only be kept in memory, one for each message.
    view.stop()
    return view


async def tell(interaction: AnyInteraction, text: str = "", **message: Any) -> None:
    """Answer so that only the asker sees it, however the interaction has been acknowledged so far."""
    if not interaction.response.is_done():
        await interaction.response.send_message(text or None, ephemeral=True, **message)
    elif interaction.response.type is discord.InteractionResponseType.deferred_channel_message:
        await interaction.edit_original_response(content=text or None, attachments=message.pop("files", []), **message)
    else:
        await interaction.followup.send(text, ephemeral=True, **message)


async def tell_error(interaction: AnyInteraction, error: BaseException) -> None:
    if isinstance(error, Refusal):
        text = str(error)
    elif isinstance(error, EngineError):
        text = f"The models could not do that: {error}"
    else:
        log.error("An interaction in server %s failed", interaction.guild_id, exc_info=error)
        text = "Something went wrong on Parley's side. Please try again, and tell its operator if it keeps happening."
    with suppress(discord.HTTPException):
        await tell(interaction, text)


async def _dispatch(interaction: AnyInteraction, custom_id: str, *chosen: str) -> None:
    _, verb, *arguments = custom_id.split(":")
    try:
        if verb not in _handlers or (interaction.guild is None and verb not in _in_private):
            raise Refusal("This button no longer works. Please run the command again.")
        await _handlers[verb](interaction, *arguments, *chosen)
    except Exception as error:  # discord.py would only log it, and the presser would be left waiting.
        await tell_error(interaction, error)
