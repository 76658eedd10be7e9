"""The scenario's `market` section, whose `kind` decides its other keys."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Discriminator, Tag

from bidding.market import MarketSettings
from flowbid.markets.installed import DEFAULT, KINDS
from flowbid_core.reading.spelling import fold


def _tag_of(section: object) -> str:
    values = section if isinstance(section, dict) else getattr(section, "__dict__", {})
    return f"kind={fold(str(values.get('kind', DEFAULT)))}"


if TYPE_CHECKING:
    AnyMarket = MarketSettings
else:
    AnyMarket = Annotated[
        Union[
            *(Annotated[kind.settings, Tag(f"kind={fold(name)}")] for name, kind in KINDS.items())
        ],
        Discriminator(
            _tag_of,
            custom_error_type="key",
            custom_error_message=f"should be {' or '.join(KINDS)}",
            custom_error_context={"key": "kind"},
        ),
    ]
