import zoo.testing


@zoo.testing.parametrize("hiecoattn(mode=parallel)", kind="fusion")
def test_variant(check):
    check()
