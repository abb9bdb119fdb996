import pickle
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from repository import EXAMPLES
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import lawsmith
from lawsmith import LawRegressor

pytestmark = pytest.mark.usefixtures("without_named_laws")


@pytest.fixture
def frame(easy):
    return pd.DataFrame({"m (kg)": easy["m"], "v": easy["v"]}), pd.Series(easy["y"], name="E")


@parametrize_with_checks([LawRegressor(rounds=0)])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_the_equation_equals_that_of_discover(hard):
    table = pd.DataFrame(hard)
    law = LawRegressor(rounds=2, random_state=3, n_jobs=-1).fit(table.drop(columns="y"), table.y)
    assert law.equation_ == lawsmith.discover(hard, "y", rounds=2, seed=3).equation


def test_an_array_has_numbered_columns_and_can_be_cross_validated(easy):
    X = np.column_stack([easy["m"], easy["v"]])
    assert LawRegressor().fit(X, easy["y"]).equation_.text(3) == "0.5*x0*x1**2"
    assert cross_val_score(LawRegressor(), X, easy["y"], cv=2) == pytest.approx(1)


@pytest.mark.parametrize("header", ["sd", "y_err", "index", "se_m"])
def test_a_feature_is_used_whatever_its_name(easy, header):
    second = np.arange(1.0, 101) if header == "index" else easy["v"]
    law = LawRegressor(rounds=1).fit(pd.DataFrame({"m": easy["m"], header: second}), 2 * easy["m"] * second)
    assert (law.result_.verdict, set(law.equation_.used_variables)) == ("exact", {"m", header})


def test_an_input_may_be_called_y(easy):
    law = LawRegressor().fit(pd.DataFrame({"x": easy["m"], "y": easy["v"]}), easy["y"])
    assert law.equation_.text(3) == "0.5*x*y**2"


def test_a_pickle_predicts_the_same(frame):
    law = LawRegressor().fit(*frame)
    predicted = law.predict(frame[0])
    copy = pickle.loads(pickle.dumps(law))
    assert copy.equation_.text(3) == "0.5*m_kg*v**2"
    np.testing.assert_array_equal(copy.predict(frame[0]), predicted)


@pytest.mark.parametrize("value", [0.1, 0.0, -3e20])
def test_a_constant_target_is_predicted_as_that_constant(frame, value):
    law = LawRegressor().fit(frame[0], np.full(100, value))
    assert law.predict(frame[0] * 7).tolist() == [value] * 100
    assert float(law.equation_.text()) == value


def test_constant_inputs_predict_the_mean():
    assert LawRegressor().fit(np.ones((3, 2)), [1, 2, 6]).predict([[5, 5]]).tolist() == [3]


def test_rows_where_the_law_is_undefined_get_a_warning():
    x = np.linspace(1, 9, 30)[:, None]
    law = LawRegressor().fit(x, 3 * np.log(x[:, 0]))
    with pytest.warns(RuntimeWarning, match="not defined on 1 of 2 rows"):
        assert np.isnan(law.predict([[2], [-2]])).tolist() == [False, True]


def test_a_notebook_shows_the_equation_and_not_the_diagram(frame):
    law = LawRegressor()
    assert "text/html" in law._repr_mimebundle_() and hasattr(law, "_repr_html_")
    mime_bundle = law.fit(*frame)._repr_mimebundle_()
    assert r"E = 0.5 \, m_{\mathrm{kg}} \, v^{2} \qquad \text{(exact" in mime_bundle["text/latex"]
    assert "text/html" not in mime_bundle and not hasattr(law, "_repr_html_")
    assert "y = 2.5" in law.fit(frame[0], np.full(100, 2.5))._repr_mimebundle_()["text/latex"]


def test_results_and_fits_are_typeset(easy):
    assert r"y = 0.5 \, m \, v^{2}" in lawsmith.discover(easy, "y")._repr_latex_()
    assert r"y = 0.5 \, m \, v^{2}" in lawsmith.fit(easy, "y", "a*m*v**2")._repr_latex_()


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "lawsmith.estimator")
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[sklearn\]"'):
        lawsmith.LawRegressor()


def test_the_example_runs(capsys):
    runpy.run_path(str(EXAMPLES / "regressor.py"))
    assert capsys.readouterr().out == "0.5*m*v**2 exact\nR2 at 100 times the speed: 1.000000\n"
