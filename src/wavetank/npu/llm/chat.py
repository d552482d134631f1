"""A user's message in a model's chat template, with the variables, filters and tags of `transformers`."""

import datetime
import json
from typing import Any, NoReturn

from wavetank.npu.errors import ModelError
from wavetank.npu.llm.source import ModelFiles, first_line, need, read_exactly


def render(source: ModelFiles, stored_template: Any, special_tokens: dict[str, str], message: str) -> str:
    """`stored_template` is the chat_template of tokenizer_config.json."""
    environment, template = _environment(), _template(source, stored_template)
    variables = {
        "messages": [{"role": "user", "content": message}],
        "add_generation_prompt": True,
        "tools": None,
        "documents": None,
    }
    try:
        return str(environment.from_string(template).render(special_tokens | variables))
    except Exception as error:  # A template is a program, and can fail in any way.
        raise ModelError(f"the chat template of {source.name} failed: {first_line(error)}") from None


def _template(source: ModelFiles, stored: Any) -> str:
    if path := source.find("additional_chat_templates/default.jinja") or source.find("chat_template.jinja"):
        return read_exactly(path)
    if stored is None:
        raise ModelError(f"{source.name} has no chat template; give it a plain prompt instead")
    if isinstance(stored, list):
        stored = {str(each.get("name")): each.get("template") for each in stored if isinstance(each, dict)}
    if not isinstance(template := stored.get("default") if isinstance(stored, dict) else stored, str):
        raise ModelError(f"chat_template in tokenizer_config.json of {source.name} has no default template")
    return template


def _environment() -> Any:
    class GenerationConfig(need("jinja2.ext").Extension):  # type: ignore[misc]
        """The tag marks the assistant's words for training, and prints its body."""

        tags = frozenset({"generation"})

        def parse(self, parser: Any) -> Any:
            line = next(parser.stream).lineno
            body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
            return need("jinja2.nodes").Scope(body, lineno=line)

    environment = need("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", GenerationConfig]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "strftime_now": _now}
    return environment


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter sorts keys and escapes for HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _now(format: str) -> str:
    return datetime.datetime.now().strftime(format)


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
