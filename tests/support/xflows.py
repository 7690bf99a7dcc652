"""Small xflows, written from their parts."""

from xml.sax.saxutils import escape, quoteattr


def script(function, inputs=(), outputs=()):
    given = "".join(f'<var name="v" value={quoteattr(value)}/>' for value in inputs)
    taken = "".join(f'<var name="{name}"/>' for name in outputs)
    variables = f"<input_vars>{given}</input_vars><output_vars>{taken}</output_vars>"
    return f"<script>{variables}<function>{function}</function></script>"


def sql(text):
    return f"<SQL><sql>{escape(text)}</sql></SQL>"


def call(name, **params):
    given = "".join(f'<p name="{key}" value={quoteattr(str(value))}/>' for key, value in params.items())
    return f"<sub-workflow><parameters>{given}</parameters><name>{name}</name></sub-workflow>"


def xml(steps, name="flow", optional=(), required=(), edges=None):
    """Steps are named a0, a1... and follow each other, unless `edges` gives one its own (ok, error)."""
    parameters = [f'<parameter name="{each}" use="optional"/>' for each in optional]
    parameters += [f'<parameter name="{each}" use="required"/>' for each in required]
    actions = []
    for index, step in enumerate(steps):
        ok, error = (edges or {}).get(index, (f"a{index + 1}" if index + 1 < len(steps) else "end", "failed"))
        actions.append(f'<action name="a{index}">{step}<ok to="{ok}"/><error to="{error}"/></action>')
    return f"""<xflow xmlns="odps:xflow:0.1" name="{name}"><parameters>{"".join(parameters)}</parameters>
        <workflow><start to="a0"/>{"".join(actions)}
        <fail name="failed"><code>1</code><message>it went wrong</message></fail><end name="end"/></workflow></xflow>"""


def install(site, steps, lua="", name="flow", check=0, **parts):
    site.write(f"{name}/{name}.xml", xml(steps, name, **parts))
    site.write(f"{name}/{name}.lua", lua)
    return site.pairun("xflow", "add", name, check=check)
