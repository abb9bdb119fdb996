"""Follow structures through a run: each is stored in Chroma, is retrieved, and brings an improvement."""

import numpy as np

import lawsmith
from lawsmith.tools.equation import parse

rng = np.random.default_rng(0)
x, t, p = rng.uniform(0.5, 3, (3, 200))
y = 2 * x * np.sin(3.1 * t * p) + np.exp(-x * t) / (0.3 + np.cos(2 * p) ** 2) + np.atan(4 * (x - t)) * np.log(p + x)

record = lawsmith.discover({"x": x, "t": t, "p": p, "y": y}, "y", rounds=40).record
used = [structure for structure in record.structures if structure.used]
print(f"{len(record.structures)} structures were stored, and {len(used)} used in a later improvement.")
for structure in used:
    print(f"\n{structure.name}: score {structure.score:.0f}")
    print(f"  retrieved in {structure.looked_up} rounds by similarity and in {structure.sampled} by score")
    for event, gain in [("stored", structure.stored[0]), ("used", structure.used[0])]:
        print(f"  {event} in round {gain.round}: loss {gain.parent_loss:.2g} -> {gain.child_loss:.2g}")
        for text in (gain.parent, gain.child):
            print(f"    {parse(text, list(record.variables)).text(3)}")
