"""Models of scikit-learn, whose operators quern shares with ONNX Runtime."""

import numpy as np
import pytest
from harness import RANDOM, floats, is_whole, parts, with_quern
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_scikit_learn_pipeline_is_split():
    table = np.column_stack([RANDOM.integers(0, 3, 200), floats(200, 4)]).astype(np.float32)
    labels = np.where(table[:, 0] + table[:, 1] > 1, "yes", "no")
    columns = [("kind", OneHotEncoder(), [0]), ("size", StandardScaler(), [1, 2, 3, 4])]
    pipeline = make_pipeline(
        ColumnTransformer(columns), MLPClassifier((32, 16), max_iter=30, random_state=0)
    ).fit(table, labels)

    session = with_quern(to_onnx(pipeline, table[:1]))
    assert not is_whole(session)
    assert max(part.count("Relu") for part in parts(session)) == 2
    found, scores = session.run(None, {"X": table})
    np.testing.assert_array_equal(found, pipeline.predict(table))
    scores = [[row["no"], row["yes"]] for row in scores]
    np.testing.assert_allclose(scores, pipeline.predict_proba(table), atol=1e-5)
