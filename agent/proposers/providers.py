"""Create a LangChain chat model from `PROVIDER:NAME`, a server URL and model options."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from lawsmith.tools.errors import InputError, format_missing_extra_message

DEFAULT_TIMEOUT_SECONDS = 180.0  # per call; the clients default to ten minutes or to no timeout
DEFAULT_MAX_OUTPUT_TOKENS = 8192  # enough for reasoning, and bounds a reply that never terminates
OLLAMA_CONTEXT_TOKENS = 16_384  # Ollama's default is so small that it silently truncates the prompt
PLACEHOLDER_API_KEY = "none"  # an explicit key stops every client from reading its own environment variable

ModelOptions = dict[str, Any]

# Constructor arguments that the clients have in common. For OpenAI and Anthropic, other options go into the body.
_CLIENT_OPTIONS = frozenset(
    [
        "temperature",
        "top_p",
        "stop",
        "max_tokens",
        "reasoning_effort",
        "timeout",
        "max_retries",
        "require_finish_signal",
    ]
)


@dataclass(frozen=True)
class Endpoint:
    """The server that receives the requests, and the key that it receives."""

    url: str
    is_provider_host: bool
    api_key: str | None  # None lets the client read the provider's own variable


@dataclass(frozen=True)
class Provider:
    """How to reach one provider.

    Attributes:
        api_url: the provider's hosted API. Only this host and its subdomains receive the provider's key.
        key_variables: environment variables from which the client reads that key.
        url_variables: environment variables that redirect the client. They are treated like `base_url`.
        build_arguments: converts model options and an endpoint to the client's constructor arguments.
        local_url: the default server, if that is not `api_url`.
    """

    api_url: str
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]
    build_arguments: Callable[[ModelOptions, Endpoint], ModelOptions]
    local_url: str | None = None


def chat_model(
    model: str | BaseChatModel | None,
    base_url: str | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    api_key_env: str | None = None,
    retries: int = 2,
) -> BaseChatModel | None:
    """Create a chat model without sending a request.

    Args:
        model: `PROVIDER:NAME`. A model instance or None is returned unchanged.
        base_url: the server's URL. A host other than the provider's never receives the provider's key.
        options: temperature, max_tokens, timeout, or fields for the request body.
        api_key_env: the name of the environment variable that holds the key for this server.
        retries: retries inside the client. Pass 0 if the caller retries and counts its own calls.

    Raises:
        InputError: if an argument is invalid, a required key is not set or the provider is not installed.
    """
    if not isinstance(model, str) and (base_url is not None or api_key_env is not None or options):
        raise InputError("--base-url, --api-key-env and --model-option need a model's name, as in --model openai:NAME.")
    if model is None or isinstance(model, BaseChatModel):
        return model
    provider_name, _, model_name = str(model).partition(":")
    if provider_name not in PROVIDERS or not model_name:
        raise InputError(
            f"Give the model as PROVIDER:NAME, such as ollama:qwen3, or as a LangChain BaseChatModel. The providers "
            f"are {', '.join(PROVIDERS)}. For any OpenAI-compatible server, use openai:NAME with --base-url."
        )
    provider = PROVIDERS[provider_name]
    options = {"timeout": DEFAULT_TIMEOUT_SECONDS, "max_retries": retries} | _validate_options(options or {})
    endpoint = _resolve_endpoint(provider, base_url, api_key_env)

    from langchain.chat_models import init_chat_model

    try:
        arguments = provider.build_arguments(dict(options), endpoint)
        # Always an explicit URL, so that no environment variable can redirect the key afterwards.
        llm: BaseChatModel = init_chat_model(
            model_name, model_provider=provider_name, base_url=endpoint.url, **arguments
        )
    except InputError:
        raise
    except ImportError:
        extra = provider_name.replace("_", "-")
        advice = format_missing_extra_message(f"langchain-{extra}", extra)
        raise InputError(f"The provider {provider_name!r} is not installed. {advice}") from None
    except ValidationError as error:  # str(error) quotes every constructor argument, including the key
        detail = error.errors()[0]
        cause = " ".join([*map(str, detail["loc"][:1]), detail["msg"]])
        raise InputError(f"Cannot set up {model}: {cause}.") from None
    except Exception as error:  # the clients' exceptions have no common base class
        raise InputError(f"Cannot set up {model}: {str(error).partition(chr(10))[0]}") from None
    return llm


def _validate_options(options: Mapping[str, Any]) -> ModelOptions:
    if "api_key" in options:
        raise InputError(
            "A key is not a model option. Put it in the provider's variable, such as OPENAI_API_KEY, "
            "or name another variable with --api-key-env."
        )
    if "base_url" in options:
        raise InputError("The server's URL is not a model option. Give it with --base-url.")
    timeout = options.get("timeout", DEFAULT_TIMEOUT_SECONDS)
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise InputError(f"The model option timeout must be a positive number of seconds, got {timeout!r}.")
    return dict(options)


def _resolve_endpoint(provider: Provider, base_url: str | None, api_key_env: str | None) -> Endpoint:
    if base_url is not None:
        url = _validate_url(base_url)
    else:
        url = _get_first_variable(provider.url_variables) or provider.local_url or provider.api_url
    is_provider_host = _is_within_origin(url, provider.api_url)
    if api_key_env is not None:
        if not os.environ.get(api_key_env):  # the name is not echoed, in case it is a key that was pasted by mistake
            raise InputError("The environment variable that --api-key-env names is not set. Give its name, without $.")
        return Endpoint(url, is_provider_host, os.environ[api_key_env])
    if not is_provider_host:
        return Endpoint(url, False, PLACEHOLDER_API_KEY)
    if not _get_first_variable(provider.key_variables):
        raise InputError(
            f"This model needs a key. Set {provider.key_variables[0]}, or name a keyless server with --base-url."
        )
    return Endpoint(url, True, None)


def _get_first_variable(names: Iterable[str]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _is_within_origin(url: str, origin_url: str) -> bool:
    """Return True if `url` has the scheme and port of `origin_url`, and its host or a subdomain of that host."""
    with suppress(ValueError):
        parts, origin = urlsplit(url), urlsplit(origin_url)
        has_same_host = f".{parts.hostname}".endswith(f".{origin.hostname}")
        return has_same_host and (parts.scheme, parts.port or 443) == (origin.scheme, origin.port or 443)
    return False


def _validate_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        # Credentials in a URL end up in logs.
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return url
    raise InputError("The base URL must be a web address with no password in it, such as http://localhost:8000/v1.")


def _build_openai_arguments(options: ModelOptions, endpoint: Endpoint) -> ModelOptions:
    client_names = _CLIENT_OPTIONS | {"use_responses_api"}
    if endpoint.is_provider_host:
        # Current models accept tools only through the Responses API, which stores conversations unless told not to.
        options = {"max_tokens": DEFAULT_MAX_OUTPUT_TOKENS, "use_responses_api": True, "store": False} | options
        client_names |= {"store"}
    else:
        # The client would choose the API by the model's name, and rename max_tokens to a field that servers ignore.
        options = {"use_responses_api": False} | options
        client_names -= set() if options["use_responses_api"] else {"max_tokens"}
    arguments, body = _split_options(options, client_names)
    return arguments | {"extra_body": body or None} | _get_key_argument(endpoint)


def _build_anthropic_arguments(options: ModelOptions, endpoint: Endpoint) -> ModelOptions:
    arguments, body = _split_options(
        {"max_tokens": DEFAULT_MAX_OUTPUT_TOKENS} | options, _CLIENT_OPTIONS | {"thinking"}
    )
    return arguments | {"model_kwargs": {"extra_body": body} if body else {}} | _get_key_argument(endpoint)


def _build_google_arguments(options: ModelOptions, endpoint: Endpoint) -> ModelOptions:
    client_names = _CLIENT_OPTIONS | {"seed", "top_k", "thinking_budget"}
    arguments, unknown = _split_options({"max_tokens": DEFAULT_MAX_OUTPUT_TOKENS} | options, client_names)
    if unknown:
        raise InputError(f"google_genai has no option {min(unknown)!r}. It has {', '.join(sorted(client_names))}.")
    arguments["max_retries"] += 1  # this client counts attempts
    return arguments | {"vertexai": False} | _get_key_argument(endpoint)  # Vertex AI would ignore an explicit key


def _build_ollama_arguments(options: ModelOptions, endpoint: Endpoint) -> ModelOptions:
    from langchain_ollama import ChatOllama

    del options["max_retries"]  # this client never retries
    http_arguments = {"timeout": options.pop("timeout")} | options.pop("client_kwargs", {})
    if endpoint.api_key is not None:
        http_arguments["headers"] = http_arguments.get("headers", {}) | {"authorization": f"Bearer {endpoint.api_key}"}
    defaults = {"num_predict": options.pop("max_tokens", DEFAULT_MAX_OUTPUT_TOKENS), "num_ctx": OLLAMA_CONTEXT_TOKENS}
    # The client ignores unknown options silently, and these two would replace the authorization header.
    client_names = ChatOllama.model_fields.keys() - {"sync_client_kwargs", "async_client_kwargs"}
    if unknown := options.keys() - client_names:
        raise InputError(
            f"Ollama has no option {min(unknown)!r}. It has temperature, seed, num_ctx, reasoning and more."
        )
    return defaults | options | {"client_kwargs": http_arguments}


def _split_options(options: ModelOptions, client_names: frozenset[str]) -> tuple[ModelOptions, ModelOptions]:
    """Return the constructor arguments, which are the options in `client_names`, and the remaining options."""
    # Without a finish signal, the first half of a streamed tool call would pass as a complete one.
    arguments = {"require_finish_signal": True} | {name: options[name] for name in options.keys() & client_names}
    return arguments, {name: value for name, value in options.items() if name not in client_names}


def _get_key_argument(endpoint: Endpoint) -> ModelOptions:
    return {} if endpoint.api_key is None else {"api_key": endpoint.api_key}


PROVIDERS = {
    "anthropic": Provider(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
        _build_anthropic_arguments,
    ),
    "google_genai": Provider(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
        _build_google_arguments,
    ),
    "ollama": Provider(
        "https://ollama.com",
        ("OLLAMA_API_KEY",),
        ("OLLAMA_HOST",),
        _build_ollama_arguments,
        local_url="http://127.0.0.1:11434",
    ),
    "openai": Provider(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
        _build_openai_arguments,
    ),
}
