"""Discovery with a chat model in the loop: python examples/with_model.py [PROVIDER:NAME [BASE_URL]]

With no argument it needs no key. A scripted model then gives one fixed reply, an idea with a wrong term, and the search
repairs it. That shows the mechanism, and nothing about any language model.
"""

import sys

import numpy as np
from langchain_core.language_models import FakeListChatModel

import lawsmith

S, T, pH = np.random.default_rng(0).uniform([0.1, 285, 4], [20, 320, 9], (300, 3)).T
rate = 4e7 * np.exp(-4800 / T) * S / (1.5 + S + S**2 / 9) / (1 + 0.6 * (pH - 6.8) ** 2)

scripted_model = FakeListChatModel(responses=["A*exp(-E/T) * S/(K + S + a*sqrt(S)) / (1 + b*(pH - best)**2)"])
model, base_url = [*sys.argv[1:], None, None][:2]

result = lawsmith.discover(
    {"S": S, "T": T, "pH": pH, "rate": rate},
    target="rate",
    model=model or scripted_model,
    base_url=base_url,
    about="The initial rate of an enzyme's reaction.",
    descriptions={"S": "substrate, in mmol/L", "T": "temperature, in K"},
    max_calls=40,
    rounds=5,  # the last round waits for the model
    time=None,
)
usage = result.record.model
print(f"rate = {result.equation.text(3)} ({result.verdict})")
print(f"{usage.calls} calls, {usage.input_tokens + usage.output_tokens:,} tokens, {usage.gains} improvement(s)")
