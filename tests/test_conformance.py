"""Every built-in part is enrolled by its registry entry alone; options that change a design are added by hand."""

import zoo.testing


@zoo.testing.parametrize(plugin="builtin")
def test_builtin(check):
    check()


@zoo.testing.parametrize(
    "coattn(heads=3)",
    "stacked(hops=2)",
    "genhead(tied=true)",
    "genhead(question_loss=true)",
    "classifier(loss=sigmoid,layer_norm=true)",
    "lstm(layers=2,pool=all)",
    "lstm(bidirectional=true)",
    "resnet18(crop=0.8,pooled=true)",
    "vit(grid=1)",
)
def test_variant(check):
    check()
