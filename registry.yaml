# The catalogue of built-ins, as kind -> name -> fields. docs/plugins.md describes the fields.

format:
  vqa:
    target: zoo_plugins.formats.vqa:Vqa
    summary: The official VQA v1 and v2 files; annotations and photos are found beside the questions
    source: Antol et al. 2015; Goyal et al. 2017
  gqa:
    target: zoo_plugins.formats.gqa:Gqa
    summary: GQA's question files
    source: Hudson and Manning 2019
  vizwiz:
    target: zoo_plugins.formats.vizwiz:VizWiz
    summary: VizWiz's annotation files, with or without answers
    source: Gurari et al. 2018
  llava:
    target: zoo_plugins.formats.llava:Llava
    summary: LLaVA conversations, one example for each turn
  table:
    target: zoo_plugins.formats.table:Table
    summary: Rows of image, question and answer, as CSV, TSV, xlsx, JSON, JSON Lines or Parquet

metric:
  accuracy:
    target: zoo_plugins.metrics.accuracy:Accuracy
    summary: VQA accuracy with both sides always normalised; a plain match below four references
  vqa-official:
    target: zoo_plugins.metrics.accuracy:OfficialAccuracy
    summary: VQA accuracy exactly as the official script computes it
    source: GT-Vision-Lab/VQA
  exact:
    target: zoo_plugins.metrics.accuracy:Exact
    summary: A normalised match of the whole answer with the commonest reference
  bleu:
    target: zoo_plugins.metrics.bleu:Bleu
    summary: Corpus BLEU-1 to 4 over all references
  wmd:
    target: zoo_plugins.metrics.wmd:WordMovers
    summary: Word mover's distance to the nearest reference
  length:
    target: zoo_plugins.metrics.length:Length
    summary: Mean words in the predictions and in the references
