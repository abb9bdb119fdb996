"""A law as a scikit-learn regressor: it holds far outside the data that it saw. It needs the `sklearn` extra."""

import numpy as np
import pandas as pd

from lawsmith import LawRegressor

rng = np.random.default_rng(0)
slow = pd.DataFrame({"m": rng.uniform(1, 5, 100), "v": rng.uniform(1, 5, 100)})
fast = slow.assign(v=100 * slow.v)

law = LawRegressor(time=10).fit(slow, 0.5 * slow.m * slow.v**2)
print(law.equation_.text(3), law.result_.verdict)
print(f"R2 at 100 times the speed: {law.score(fast, 0.5 * fast.m * fast.v**2):.6f}")
