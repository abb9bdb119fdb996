"""The tool that looks up named laws. The LLM reads its docstring."""

from typing import Annotated

from pydantic import Field

from lawsmith.memory.named_laws import search_laws
from lawsmith.toolkit.tool_call import Call, Reply
from lawsmith.tools.laws.catalogue import find_law, load_laws
from lawsmith.tools.laws.description import format_law_entry, format_law_list


def find_laws(
    call: Call,
    query: Annotated[
        str, Field(description="A law's name, a field, words such as 'enzyme inhibitor', or an expression.")
    ],
) -> Reply:
    """Look up the named laws of science. A name gives the law's parameters; any other query lists similar laws.

    A law's name can be a hint of discover_equation or the template of fit_constants.
    """
    laws = load_laws(call.options.get("laws", ()))
    if law := find_law(query, laws):
        return Reply(format_law_entry(law), {"laws": [law.model_dump(mode="json")]})
    found = search_laws(query, laws)
    return Reply(format_law_list(found), {"laws": [law.model_dump(mode="json") for law in found]})
