import zoo.testing


@zoo.testing.parametrize(
    "gru(double=true,characters=true,teacher_forcing=0.8)",
    "classifier(weight_norm=true)",
    "classifier(match=google/siglip-base-patch16-224)",
    kind="head",
)
def test_variant(check):
    check()
