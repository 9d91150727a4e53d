"""Two independent evaluators of PMML, which share one Java machine."""

import json
from importlib.util import find_spec
from pathlib import Path


def start():
    """Either library would start the machine with its own classes alone."""
    import jpype
    from pypmml import PMMLContext
    from pypmml.jvm import JPypeGateway

    folders = (Path(find_spec(name).origin).parent for name in ("jpmml_evaluator", "pypmml"))
    jars = [str(jar) for folder in folders for jar in sorted(folder.rglob("*.jar"))]
    jpype.startJVM("-XX:TieredStopAtLevel=1", classpath=jars, convertStrings=True)
    PMMLContext(JPypeGateway())


def in_jpmml(document, rows):
    from jpmml_evaluator import JavaError, make_evaluator

    try:
        evaluator = make_evaluator(document.encode()).verify()
        return [evaluator.evaluate(row) for row in rows]
    except JavaError as error:
        raise ValueError(str(error)) from None  # Java's errors cannot leave their process


def in_pypmml(document, rows):
    """By way of JSON, as PyPMML itself scores a frame, but with every digit."""
    from jpype import JException
    from pypmml import Model

    try:
        cells = json.dumps(rows).replace("Infinity", "1e999")
        return json.loads(Model.fromString(document).predict(cells))
    except JException as error:
        raise ValueError(str(error)) from None
