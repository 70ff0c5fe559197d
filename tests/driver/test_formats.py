from consensus.driver.formats import Stencil


def test_no_copy_of_a_stencil_shares_a_container_with_another_or_with_the_original():
    shared = {"enum": ["a", "b"]}
    schema = {"anyOf": (shared, [shared, {}]), "default": None}
    stencil = Stencil(schema)
    spoiled = stencil.copy()
    spoiled["anyOf"][0]["enum"].clear()
    assert spoiled["anyOf"][1][0] == shared == {"enum": ["a", "b"]}
    spoiled["anyOf"][1][1]["added"] = 1
    spoiled["anyOf"][1].clear()
    del spoiled["default"]
    assert stencil.copy() == {"anyOf": [shared, [shared, {}]], "default": None}
