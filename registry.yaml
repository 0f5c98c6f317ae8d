# The catalogue of built-ins, as kind -> name -> fields. `help(zoo.Registry)` describes the fields.

image:
  vgg11:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: vgg11.tv_in1k}
    summary: VGG-11's last pooled map, 7×7 cells of 512
    source: Simonyan and Zisserman 2015
  vgg16:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: vgg16.tv_in1k}
    summary: VGG-16's last pooled map, 7×7 cells of 512
    source: Simonyan and Zisserman 2015
  vgg19:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: vgg19.tv_in1k}
    summary: VGG-19's last pooled map, 7×7 cells of 512
    source: Simonyan and Zisserman 2015
  resnet18:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: resnet18.a1_in1k}
    summary: ResNet-18's last block, 7×7 cells of 512
    source: He et al. 2016
  resnet50:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: resnet50.a1_in1k}
    summary: ResNet-50's last block, 7×7 cells of 2,048
    source: He et al. 2016
  resnet101:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: resnet101.a1_in1k}
    summary: ResNet-101's last block, 7×7 cells of 2,048
    source: He et al. 2016
  resnet152:
    target: zoo_plugins.images.timm_models:Timm
    options: {model: resnet152.a1_in1k}
    summary: ResNet-152's last block, 7×7 cells of 2,048
    source: He et al. 2016
  vit:
    target: zoo_plugins.images.vit:VisionTransformer
    summary: ViT-B/16's patch tokens, 14×14 cells of 768
    source: Dosovitskiy et al. 2021
  dinov2:
    target: zoo_plugins.images.vit:VisionTransformer
    options: {model: facebook/dinov2-small}
    summary: DINOv2-small's patch tokens, 16×16 cells of 384
    source: Oquab et al. 2023
  siglip:
    target: zoo_plugins.images.contrastive:SiglipVision
    summary: SigLIP B/16's pooled vector and patch tokens, 14×14 cells of 768
    source: Zhai et al. 2023
  clip:
    target: zoo_plugins.images.contrastive:ClipVision
    summary: CLIP B/16's class token and patch tokens, 14×14 cells of 768
    source: Radford et al. 2021
  timm:
    target: zoo_plugins.images.timm_models:Timm
    summary: Any timm backbone, as timm(model=convnext_tiny)
    source: huggingface/pytorch-image-models
  roi:
    target: zoo_plugins.images.rcnn:FasterRcnn
    summary: Regions and boxes from torchvision's Faster R-CNN
    source: Ren et al. 2015
  detr:
    target: zoo_plugins.images.detr:Detr
    summary: Regions and boxes from DETR's object queries
    source: Carion et al. 2020
  features:
    target: zoo_plugins.images.features:Precomputed
    summary: Precomputed bottom-up features, as features(path=FILE.tsv); needs no photos
    source: Anderson et al. 2018
  blip:
    target: zoo_plugins.images.blip:BlipVision
    summary: BLIP's ViT-B/16, as fine-tuned for VQA
    source: Li et al. 2022
  vilt:
    target: zoo_plugins.images.vilt:ViltPatches
    summary: ViLT's linear patch embedding, on a grid that keeps the photo's aspect
    source: Kim et al. 2021
  vlm:
    target: zoo_plugins.images.vlm:VlmTower
    summary: The vision tower and projector of any vision-language model from transformers
  smolvlm:
    target: zoo_plugins.images.smolvlm:SmolVision
    summary: SmolVLM's vision tower and connector, 8×8 cells
    source: Marafioti et al. 2025
  none:
    target: zoo_plugins.images.none:Blind
    summary: No photo, for a model's blind twin

text:
  gpt2:
    target: zoo_plugins.text.gpt2:Gpt2
    summary: GPT-2 small, 124 M parameters
    source: Radford et al. 2019
  gpt2-medium:
    target: zoo_plugins.text.gpt2:Gpt2
    options: {model: openai-community/gpt2-medium}
    summary: GPT-2 medium, 355 M parameters
    source: Radford et al. 2019
  gpt2-large:
    target: zoo_plugins.text.gpt2:Gpt2
    options: {model: openai-community/gpt2-large}
    summary: GPT-2 large, 774 M parameters
    source: Radford et al. 2019
  gpt2-xl:
    target: zoo_plugins.text.gpt2:Gpt2
    options: {model: openai-community/gpt2-xl}
    summary: GPT-2 XL, 1.6 B parameters
    source: Radford et al. 2019
  distilgpt2:
    target: zoo_plugins.text.gpt2:Gpt2
    options: {model: distilbert/distilgpt2}
    summary: GPT-2 distilled to six layers, 82 M parameters
    source: Sanh et al. 2019
  lstm:
    target: zoo_plugins.text.rnn:Recurrent
    summary: An LSTM over the training data's words
    source: Hochreiter and Schmidhuber 1997
  gru:
    target: zoo_plugins.text.rnn:Recurrent
    options: {cell: gru}
    summary: A GRU over the training data's words
    source: Cho et al. 2014
  embed:
    target: zoo_plugins.text.embed:Embed
    summary: Word embeddings alone, pooled by their mean
  bert:
    target: zoo_plugins.text.bert:Bert
    summary: BERT base, which generates through a prefix mask
    source: Devlin et al. 2019
  minilm:
    target: zoo_plugins.text.encoder:Encoder
    summary: all-MiniLM-L6-v2, a sentence encoder of 23 M parameters
    source: Wang et al. 2020; Reimers and Gurevych 2019
  roberta:
    target: zoo_plugins.text.encoder:Encoder
    options: {model: FacebookAI/roberta-base}
    summary: RoBERTa base
    source: Liu et al. 2019
  encoder:
    target: zoo_plugins.text.encoder:Encoder
    summary: Any BERT-like or sentence encoder from transformers, as encoder(model=intfloat/e5-small-v2)
  siglip:
    target: zoo_plugins.text.contrastive:SiglipText
    summary: SigLIP base's text tower
    source: Zhai et al. 2023
  clip:
    target: zoo_plugins.text.contrastive:ClipText
    summary: CLIP base's text tower
    source: Radford et al. 2021
  lxmert:
    target: zoo_plugins.text.lxmert:Lxmert
    summary: LXMERT, with a stream each for words and regions
    source: Tan and Bansal 2019
  vlbert:
    target: zoo_plugins.text.vlbert:VlBert
    summary: VL-BERT, with words and regions in one stream
    source: Su et al. 2020
  blip:
    target: zoo_plugins.text.blip:BlipText
    summary: BLIP's question encoder, which reads the regions
    source: Li et al. 2022
  vilt:
    target: zoo_plugins.text.vilt:Vilt
    summary: ViLT, with words and patches in one stream
    source: Kim et al. 2021
  lm:
    target: zoo_plugins.text.lm:LanguageModel
    summary: Any causal language model from transformers; it can read a connector's tokens
  vlm:
    target: zoo_plugins.text.vlm:VlmText
    summary: The language model of any vision-language model from transformers, with its own prompt
  smolvlm:
    target: zoo_plugins.text.smolvlm:SmolText
    summary: SmolVLM's language model, with the regions as tokens in its prompt
    source: Marafioti et al. 2025
  none:
    target: zoo_plugins.text.none:Deaf
    summary: No question, for what the photo alone gives away

fusion:
  coattn:
    target: zoo_plugins.fusion.coattn:CoAttention
    summary: Each query attends over the regions, and is gated by what it finds
    source: Bellini, Towards Open-Ended VQA Models using Transformers
  stacked:
    target: zoo_plugins.fusion.stacked:Stacked
    summary: Glimpses of the photo beside the query, or hops that refine it in turn
    source: Kazemi and Elqursh 2017; Yang et al. 2016
  mcb:
    target: zoo_plugins.fusion.mcb:CompactBilinear
    summary: Compact bilinear pooling, once to attend and once to join
    source: Fukui et al. 2016
  hiecoattn:
    target: zoo_plugins.fusion.hiecoattn:HierarchicalCoAttention
    summary: Co-attention over words, phrases and the whole question
    source: Lu et al. 2016
  product:
    target: zoo_plugins.fusion.product:Product
    summary: The product of the query and the pooled photo
    source: Antol et al. 2015
  topdown:
    target: zoo_plugins.fusion.topdown:TopDown
    summary: Top-down attention over regions, then a product
    source: Anderson et al. 2018
  nmn:
    target: zoo_plugins.fusion.nmn:ModuleNetwork
    summary: A stack of neural modules, chosen softly from the question
    source: Hu et al. 2018
  mcan:
    target: zoo_plugins.fusion.mcan:ModularCoAttention
    summary: Layers of self-attention over the words, and of guided attention over the regions
    source: Yu et al. 2019
  ban:
    target: zoo_plugins.fusion.ban:BilinearAttention
    summary: Bilinear attention over all pairs of a word and a region
    source: Kim et al. 2018
  dotattn:
    target: zoo_plugins.fusion.dotattn:DotAttention
    summary: Dot-product attention beside the global token, gated by the query; quick to train
  linear:
    target: zoo_plugins.fusion.projectors:LinearConnector
    summary: A connector, which makes one token of each region by a linear layer
    source: Liu et al. 2023 (LLaVA)
  mlp:
    target: zoo_plugins.fusion.projectors:MlpConnector
    summary: A connector, which makes one token of each region by two layers
    source: Liu et al. 2024 (LLaVA-1.5)
  pixelshuffle:
    target: zoo_plugins.fusion.pixelshuffle:PixelShuffle
    summary: A connector, which makes one token of each block of cells
    source: Marafioti et al. 2025
  resampler:
    target: zoo_plugins.fusion.resampler:Resampler
    summary: A connector, whose learned queries make a fixed number of tokens
    source: Alayrac et al. 2022
  none:
    target: zoo_plugins.fusion.none:PassThrough
    summary: No fusion, for blind models and for text models that read the photo themselves

head:
  genhead:
    target: zoo_plugins.heads.genhead:GenHead
    summary: The text model writes the answer, with each token's state fused with the photo
    source: Bellini, Towards Open-Ended VQA Models using Transformers
  classifier:
    target: zoo_plugins.heads.classifier:Classifier
    summary: Picks one of the commonest training answers, and learns from soft targets
  gru:
    target: zoo_plugins.heads.gru:GruDecoder
    summary: A GRU writes the answer, from a bridge to its first state
    source: Guan and Chen, Generative Visual Question Answering using Cross-Modal Visual-Linguistic Embeddings
  decoder:
    target: zoo_plugins.heads.decoder:Decoder
    summary: A plain transformer decoder
    source: Vaswani et al. 2017
  meshed:
    target: zoo_plugins.heads.meshed:MeshedDecoder
    summary: A transformer decoder, gated over the text model's last layers
    source: Cornia et al. 2020
  attnlstm:
    target: zoo_plugins.heads.attnlstm:AttentiveLstm
    summary: An LSTM that attends over the regions before each word
    source: Xu et al. 2015
  blip:
    target: zoo_plugins.heads.blip:BlipDecoder
    summary: BLIP's answer decoder
    source: Li et al. 2022
  lxmert:
    target: zoo_plugins.heads.lxmert:LxmertClassifier
    summary: LXMERT's pretrained VQA classifier, with an answer list that you supply
    source: Tan and Bansal 2019
  vilt:
    target: zoo_plugins.heads.vilt:ViltClassifier
    summary: ViLT's VQA classifier, new or with a checkpoint's weights and answers
    source: Kim et al. 2021

recipe:
  blip-vqa:
    model: blip(model=$model)+blip(model=$model)+none+blip(model=$model)
    options: {model: Salesforce/blip-vqa-base}
    summary: BLIP base, fine-tuned for VQA
    source: Li et al. 2022
    trained: true
    opens: [blip]
    fit: 50
    training: {lr: 2.0e-5, pretrained_lr: 2.0e-5, batch_size: 16, epochs: 3}
  vlm:
    model: vlm(model=$model)+vlm(model=$model)+none+genhead(tied=true)
    options: {model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct}
    summary: Any vision-language model from transformers, as vlm(model=ID)
    trained: true
    opens: ["*"]
    training: {lr: 2.0e-4, pretrained_lr: 2.0e-5, batch_size: 8, epochs: 2}
  smolvlm:
    model: smolvlm(model=$model)+smolvlm(model=$model)+none+genhead(tied=true)
    options: {model: HuggingFaceTB/SmolVLM-256M-Instruct}
    summary: SmolVLM-256M-Instruct, without image splitting
    source: Marafioti et al. 2025
    trained: true
    training: {lr: 1.0e-4, pretrained_lr: 2.0e-5, batch_size: 16, epochs: 3}
  lxmert-vqa:
    model: features(path=$features)+lxmert(model=$model)+none+lxmert(model=$model,labels=$answers)
    options: {model: unc-nlp/lxmert-vqa-uncased}
    summary: LXMERT, fine-tuned for VQA; give it bottom-up features (a TSV) and its answer list (JSON)
    source: Tan and Bansal 2019
    trained: true
    training: {lr: 5.0e-5, pretrained_lr: 5.0e-5, batch_size: 32, epochs: 4}
  vilt-vqa:
    model: vilt(model=$model)+vilt(model=$model)+none+vilt(model=$model)
    options: {model: dandelin/vilt-b32-finetuned-vqa}
    summary: ViLT-B/32, fine-tuned for VQA
    source: Kim et al. 2021
    trained: true
    opens: [vilt]
    training: {lr: 1.0e-4, pretrained_lr: 2.0e-5, batch_size: 32, epochs: 3}
  llava:
    model: &llava siglip(model=$tower,layer=-2)+lm(model=$lm)+mlp+genhead(tied=true)
    options: &checkpoints {tower: google/siglip-base-patch16-224, lm: HuggingFaceTB/SmolLM2-135M-Instruct}
    summary: A tower's second-last layer, an MLP and a language model; start its fusion from a run of llava-align
    source: &llava-papers Liu et al. 2024 (LLaVA-1.5); Zhou et al. 2024 (TinyLLaVA)
    training: &tuning
      {lr: 2.0e-5, pretrained_lr: 2.0e-5, weight_decay: 0, schedule: cosine, warmup: 0.03, batch_size: 16,
       accumulate: 8, epochs: 1}
    score: 75.3 accuracy on VQA v2, for TinyLLaVA with SigLIP-so400m and Qwen2.5-0.5B
    departures: &smaller >-
      The default checkpoints are far smaller than the paper's; tower= and lm= name others. Photos are stretched to a
      square, and the prompt is the language model's own chat format. With lora=, the paper's rate is lr=2e-4.
  llava-align:
    model: *llava
    options: *checkpoints
    summary: The first stage of llava, which trains the connector alone, on captions
    source: *llava-papers
    training: &alignment {<<: *tuning, lr: 1.0e-3, accumulate: 16, freeze: [text]}
  prismatic:
    model: &prismatic dinov2(model=$dinov2,layer=-2)&siglip(model=$tower,layer=-2)+lm(model=$lm)+mlp+genhead(tied=true)
    options: &two-towers {<<: *checkpoints, dinov2: facebook/dinov2-small}
    summary: DINOv2 and SigLIP joined, an MLP and a language model; it can start from a run of prismatic-align
    source: Karamcheti et al. 2024
    training: *tuning
    departures: *smaller
  prismatic-align:
    model: *prismatic
    options: *two-towers
    summary: The first stage of prismatic, which trains the connector alone, on captions
    source: Karamcheti et al. 2024
    training: *alignment
  nanovlm:
    model: siglip(model=$tower,frozen=false)+lm(model=$lm)+pixelshuffle+genhead(tied=true)
    options: {<<: *checkpoints, lm: HuggingFaceTB/SmolLM2-135M}
    summary: SigLIP, a pixel shuffle and SmolLM2, all trained together in one stage
    source: huggingface/nanoVLM
    training: {<<: *tuning, lr: 5.12e-3, pretrained_lr: 5.0e-5}
    score: 35.3 accuracy on MMStar, after 1.7 million samples
    departures: The batch size is LLaVA's, and two line breaks come before the photo's tokens.
  vggpt2:
    model: vgg11(crop=1)+gpt2(space=false)+coattn(rescale=false)+genhead(question_loss=true)
    summary: VGGPT-2, which fuses each of GPT-2's states with VGG-11's map
    source: Bellini, Towards Open-Ended VQA Models using Transformers
    training: &thesis
      {optimizer: adam, lr: 5.0e-5, pretrained_lr: 5.0e-5, weight_decay: 0, schedule: constant, warmup: 0,
       clip: null, batch_size: 20, epochs: 20, patience: null, target: longest}
    score: 34.39 accuracy on the 100,000 VQA v2 validation questions with the longest answers
    departures: >-
      Batches are grouped by length, and no training row is dropped for its length. The four added special tokens start
      from the embeddings of similar tokens. Decoding does not stop at the separator. The run keeps its best
      epoch as well as its last, which is the one that the thesis scores.
  gpt2-blind:
    model: none+gpt2(space=false)+none+genhead(question_loss=true,tied=true)
    summary: GPT-2 on the question alone
    source: Bellini, Towards Open-Ended VQA Models using Transformers
    training: {<<: *thesis, batch_size: 64, epochs: 3}
    score: 10.56 accuracy on the 100,000 VQA v2 validation questions with the longest answers
    departures: As for vggpt2.
  bert-blind:
    model: none+bert+none+genhead(tied=true)
    summary: BERT on the question alone, writing its answer through a prefix mask
    source: Bellini, Towards Open-Ended VQA Models using Transformers
    training: {<<: *thesis, epochs: 10}
    score: 0.03 accuracy on the 100,000 VQA v2 validation questions with the longest answers
    departures: >-
      The thesis lets every position see the token that it is to predict, so its model cannot generate. Here an
      answer token sees the question and the answer so far, and the loss covers the answer alone.
  captioner:
    model: resnet101(size=256,crop=1)+none(dim=1)+none+attnlstm(min_count=$min_count)
    options: {min_count: 31}
    summary: Show, Attend and Tell, writing answers from the photo alone
    source: Xu et al. 2015, as a baseline in Bellini, Towards Open-Ended VQA Models using Transformers
    training: {<<: *thesis, lr: 4.0e-4, batch_size: 192, epochs: 10}
    score: 0.00 accuracy on the 100,000 VQA v2 validation questions with the longest answers
    departures: >-
      The thesis's code learns padding and repeats its first token when decoding; this does neither. ResNet-101 is
      what that code uses, where the text says VGG-11; its 8×8 map is not stretched to 14×14, and its weights are
      timm's. Answers are split at spaces. The penalty is averaged over tokens, not over rows.
  saaa:
    model: >-
      resnet152(size=448,crop=0.875)+lstm(dim=1024,pool=cell,dropout=0.5)+stacked(dropout=0.5,rescale=false)+
      classifier(input_dropout=0.5)
    summary: Show, Ask, Attend and Answer, with two glimpses of ResNet-152's map
    source: Kazemi and Elqursh 2017
    training: &plain
      {optimizer: adam, lr: 1.0e-3, weight_decay: 0, warmup: 0, clip: null, patience: null,
       schedule: exponential, half_life: 50000, batch_size: 128, epochs: 50}
    score: 59.7 accuracy on VQA v2 validation; 64.6 on VQA v1 test-standard
    departures: >-
      ResNet-152 has timm's weights, not Caffe's. The embedding, the LSTM and the classifier start as PyTorch starts
      them. Questions about one photo in a batch share the dropout on its regions.
  lstm-qi:
    model: >-
      vgg19(pooled=true)+lstm(embedding=200,layers=2,pool=all,dropout=0.5,limit=26)+product+
      classifier(answers=1000,hidden=0)
    summary: Deeper LSTM Q + norm I, the product of an LSTM's states and VGG-19's last hidden layer
    source: Antol et al. 2015
    training:
      {<<: *plain, optimizer: rmsprop, lr: 3.0e-4, half_life: 28786, batch_size: 500, epochs: 169, target: commonest}
    score: 58.16 open-ended accuracy on VQA v1 test-standard, from the released code
    departures: >-
      VGG-19 has torchvision's weights, not Caffe's. The embedding has no bias, weights start as PyTorch starts them,
      and gradients are not clamped to ±10. The paper's 150,000 steps are given as epochs of VQA v2's training split.
  hiecoattn:
    model: >-
      vgg19(size=448)+embed(embedding=512,dropout=0.5,limit=26)+hiecoattn(mode=$mode,guided=false)+
      classifier(answers=1000,hidden=0)
    options: {mode: alternating}
    summary: Hierarchical co-attention over VGG-19's 14×14 map; mode is alternating or parallel
    source: Lu et al. 2016
    training:
      {<<: *plain, optimizer: rmsprop, lr: 4.0e-4, half_life: 108371, batch_size: 300, epochs: null, patience: 5,
       target: commonest}
    score: 62.1 open-ended accuracy on VQA v1 test-standard, for the paper's best model
    departures: >-
      VGG-19 has torchvision's weights; the paper also tries a ResNet, and its best model may not be this one. The
      parallel mode's affinity ignores padding. The released code has no fixed end, so training stops early.
  mcb:
    model: >-
      resnet152(size=448)+lstm(dim=1024,layers=2,pool=layers,limit=15,glove=$glove,glove_mode=beside)+mcb+
      classifier(hidden=0,dropout=0.1)
    options: {glove: null}
    summary: Compact bilinear pooling with two glimpses; give it glove=FILE, of width 300, as the paper does
    source: Fukui et al. 2016
    training:
      {<<: *plain, lr: 7.0e-4, schedule: constant, batch_size: 32, accumulate: 2, epochs: null, patience: 5,
       target: random}
    score: 65.38 accuracy on VQA v1 test-dev, for one model with GloVe, trained on train, val and Visual Genome
    departures: >-
      ResNet-152 has timm's weights, not Caffe's. A long question keeps its first 15 words, not its last. Dropout
      falls on the learned embeddings instead of on the LSTM's final states. The LSTM and the classifier start as
      PyTorch starts them. A target is drawn from all of a question's answers, in the list or not. Training stops early.
  nmn:
    model: >-
      resnet152+lstm(dim=256,bidirectional=true,tanh=false,dropout=0,glove=$glove,glove_mode=fixed)+nmn+
      classifier(hidden=512,activation=elu,dropout=0.15,input_dropout=0,loss=sigmoid)
    options: {glove: null}
    summary: The stack neural module network; give it glove=FILE, of width 300, as the paper does
    source: Hu et al. 2018
    training: {<<: *plain, schedule: constant, weight_decay: 1.0e-5, clip: 8, epochs: 23}
    score: 64.1 accuracy on VQA v2's evaluation server, without layout supervision, from the released code
    departures: >-
      ResNet-152 has timm's weights. Without a GloVe file the embeddings are learned. The output bias starts at
      −log(answers), which is −8.0 for 3,000. The paper's 80,000 steps are given as epochs of VQA v2's training split.
  butd:
    model: >-
      roi+gru(dim=1024,tanh=false,dropout=0,limit=14,glove=$glove)+topdown+
      classifier(answers=3129,hidden=2048,weight_norm=true,input_dropout=0,loss=sigmoid)
    options: {glove: null}
    summary: Bottom-up and top-down attention; give it glove=FILE, of width 300, as the paper does
    source: Anderson et al. 2018, in the form of hengyuan-hu/bottom-up-attention-vqa
    training: {<<: *plain, optimizer: adamax, lr: 2.0e-3, schedule: constant, clip: 0.25, batch_size: 512, epochs: 30}
    score: 63.58 accuracy on VQA v2 validation, from that repository
    departures: >-
      The regions come from torchvision's detector, not from the bottom-up one. The answers are the 3,129 commonest
      in the training data. The GRU reads no padding. The output bias starts at −log(answers).
  lxmert:
    model: >-
      roi+lxmert+none+
      classifier(answers=3129,hidden=1536,activation=gelu,layer_norm=true,dropout=0,input_dropout=0,loss=sigmoid)
    summary: Pretrained LXMERT under a new classifier, to fine-tune
    source: Tan and Bansal 2019
    training: {lr: 5.0e-5, pretrained_lr: 5.0e-5, warmup: 0.1, clip: 5, batch_size: 32, epochs: 4, patience: null}
    score: 72.42 accuracy on VQA v2 test-dev; 72.54 on test-standard
    departures: >-
      The regions come from torchvision's detector, not from the bottom-up one on which LXMERT was pretrained, which
      costs the pretrained weights much of their worth. The classifier is new, not the pretraining head, and its answers
      are the 3,129 commonest in the training data. Adam corrects its bias, and spares biases and gains from decay.
  vlbert:
    model: >-
      roi+vlbert+none+
      classifier(answers=3129,hidden=768,activation=gelu,layer_norm=true,dropout=0.1,input_dropout=0,loss=sigmoid)
    summary: VL-BERT base under a new classifier, to fine-tune
    source: Su et al. 2020
    training:
      {lr: 1.6e-4, pretrained_lr: 1.6e-4, weight_decay: 1.0e-4, warmup: 500, batch_size: 64, accumulate: 4, epochs: 5,
       patience: null}
    score: 71.16 accuracy on VQA v2 test-dev, after pretraining, as leaderboards list it
    departures: >-
      It starts from BERT's weights, not from VL-BERT's pretraining. The regions come from torchvision's detector,
      not from the bottom-up one. The classifier is new, not the masked-language head, and its answers are the 3,129
      commonest in the training data. Nothing is mirrored.
  seq2seq:
    model: none+gru(dim=300,layers=3,pool=layers,tanh=false,dropout=0)+none+gru
    summary: A GRU encoder and decoder on the question alone; the first stage of lxg's curriculum
    source: &report Guan and Chen, Generative Visual Question Answering using Cross-Modal Visual-Linguistic Embeddings
    training: &lxg
      {optimizer: adam, lr: 5.0e-3, pretrained_lr: 5.0e-5, weight_decay: 0, schedule: constant, warmup: 0, clip: null,
       batch_size: 40, epochs: 200, target: commonest, metric: exact}
    score: 39 exact match of the whole answer, which is not VQA accuracy; the split is unclear
    departures: >-
      The encoder's states reach the decoder through lxg's bridge. Encoder and decoder have a vocabulary each, where
      the report has one for both. The report gives no patience, so it is five epochs.
  lxg:
    model: roi+lxmert+none+gru
    summary: LXG, a GRU decoder on LXMERT's pooled output
    source: *report
    training: {<<: *lxg, epochs: 10}
    score: >-
      65.2 exact match of the whole answer, which is not VQA accuracy, on validation questions that LXMERT's
      pretraining may have seen
    departures: >-
      The regions come from torchvision's detector, not from the bottom-up one on which LXMERT was pretrained. The
      decoder's vocabulary holds the answers' words alone. The report does not give the bridge, the teacher-forcing
      ratio or a rate for LXMERT: they are one linear layer, 1, and LXMERT's own fine-tuning rate.
  lxg-double:
    model: roi+lxmert+none+gru(double=true)
    summary: LXG with a second question encoder, whose final state is added to the decoder's first
    source: *report
    training: *lxg
    score: 48 to 52 exact match of the whole answer, which is not VQA accuracy, in the report's small runs
    departures: As for lxg. The second encoder reads LXMERT's states of the question, not word embeddings of its own.
  vlm-3:
    model: roi+vlbert+none+meshed
    summary: VLM, three meshed decoder layers over VL-BERT's last three
    source: *report
    training: &vlm
      {optimizer: adam, lr: 1.0e-3, pretrained_lr: 1.0e-3, weight_decay: 1.0e-3, warmup: 8000, clip: null,
       batch_size: 8, target: commonest, metric: exact}
    score: >-
      41.3 exact match of the whole answer, which is not VQA accuracy, by the report's table; its text gives that
      score to twelve layers
    departures: >-
      VL-BERT starts from BERT's weights, and its regions come from torchvision's detector. The report does not give
      the feed-forward width, the decay or the epochs: they are 3,072, linear, and the default. Embeddings start as
      PyTorch starts them, and an answer may be longer than ten words.
  vlm-12:
    model: roi+vlbert+none+meshed(layers=12,memories=12)
    summary: VLM, twelve meshed decoder layers over all twelve of VL-BERT's
    source: *report
    training: {<<: *vlm, batch_size: 2}
    score: >-
      29.6 exact match of the whole answer, which is not VQA accuracy, by the report's table; its text gives twelve
      layers 41.3
    departures: As for vlm-3.
  fit-siglip:
    model: >-
      siglip(grid=4,standardise=true)+minilm(frozen=true,standardise=true)+dotattn(activation=none)+
      classifier(hidden=512,activation=gelu,dropout=0.3,input_dropout=0,smoothing=0.1)
    summary: A small classifier on frozen SigLIP and MiniLM features
    training: &probe {weight_decay: 0.05, clip: null}
    fit: 10
  fit-match:
    model: >-
      siglip(grid=4,standardise=true)+minilm(frozen=true,standardise=true)+dotattn(activation=none)+
      classifier(hidden=512,activation=gelu,dropout=0.3,input_dropout=0,smoothing=0.1,match=google/siglip-base-patch16-224)
    summary: The same, favouring the answers that would caption the photo
    training: *probe
    fit: 15
  fit-dinov2:
    model: >-
      dinov2(grid=4,standardise=true)+minilm(frozen=true,standardise=true)+dotattn(activation=none)+
      classifier(hidden=512,activation=gelu,dropout=0.3,input_dropout=0,smoothing=0.1)
    summary: The same on DINOv2-small, whose features take a third of the time
    training: *probe
    fit: 20
  fit-resnet18:
    model: >-
      resnet18(size=160,grid=3,standardise=true)+minilm(frozen=true,standardise=true)+dotattn(activation=none)+
      classifier(hidden=512,activation=gelu,dropout=0.3,input_dropout=0,smoothing=0.1)
    summary: The same on ResNet-18, for many photos and little time
    training: *probe
    fit: 30
  fit-words:
    model: >-
      siglip(grid=4,standardise=true)+gru(embedding=128,dim=256)+dotattn(activation=none)+
      classifier(hidden=512,activation=gelu,dropout=0.3,input_dropout=0,smoothing=0.1)
    summary: SigLIP with a GRU that learns the data's own words, for other languages and for jargon
    training: *probe
    fit: 40
  fit-mcan:
    model: >-
      siglip(grid=7,standardise=true)+minilm+mcan(layers=4)+
      classifier(hidden=0,dropout=0.1,smoothing=0.1)
    summary: MCAN on SigLIP's cells with a fine-tuned MiniLM, for much data and a GPU
    training: {lr: 1.0e-4, warmup: 0.2, epochs: 13}
    fit: 60
  fit-writer:
    model: siglip(grid=4,standardise=true)+distilgpt2+coattn+genhead(tied=true)
    summary: SigLIP with a fine-tuned DistilGPT-2, for answers that seldom repeat
    fit: 70
  fit-connector:
    model: >-
      siglip(grid=4,standardise=true)+lm(model=HuggingFaceTB/SmolLM2-135M-Instruct,lora=16)+
      pixelshuffle(whole=true)+genhead(tied=true)
    summary: SigLIP's tokens read by SmolLM2 with LoRA, for long answers and conversations
    training: {lr: 7.0e-4, batch_size: 32, schedule: cosine, epochs: 3}
    fit: 80

format:
  vqa:
    target: zoo_plugins.formats.vqa:Vqa
    summary: The official files of VQA v1, v2 and VQA-CP; annotations and photos are found from the questions
    source: Antol et al. 2015; Goyal et al. 2017
  gqa:
    target: zoo_plugins.formats.gqa:Gqa
    summary: GQA's question files
    source: Hudson and Manning 2019
  vizwiz:
    target: zoo_plugins.formats.vizwiz:VizWiz
    summary: VizWiz's annotation files, with or without answers
    source: Gurari et al. 2018
  coco-captions:
    target: zoo_plugins.formats.coco_captions:CocoCaptions
    summary: COCO's caption files, with each caption as an answer to "Describe the image."
    source: Chen et al. 2015
  llava:
    target: zoo_plugins.formats.llava:Llava
    summary: Chat records (conversations, messages, query and response), each exchange with the turns before it
  aokvqa:
    target: zoo_plugins.formats.benchmarks:AOkVqa
    summary: A-OKVQA's multiple-choice task; with `--columns choices=`, its direct-answer task
    source: Schwenk et al. 2022
  chartqa:
    target: zoo_plugins.formats.benchmarks:ChartQa
    summary: A table scored by relaxed accuracy, as ChartQA is
    source: Masry et al. 2022
  docvqa:
    target: zoo_plugins.formats.benchmarks:DocVqa
    summary: A table scored by ANLS, as DocVQA and InfographicVQA are
    source: Mathew et al. 2021
  textvqa:
    target: zoo_plugins.formats.benchmarks:TextVqa
    summary: A table scored with the official VQA script's normaliser, as TextVQA and the hub's copies of VQA are
    source: Singh et al. 2019
  label-studio:
    target: zoo_plugins.formats.label_studio:LabelStudio
    summary: Label Studio's JSON export, with each annotation as a reference
  pope:
    target: zoo_plugins.formats.benchmarks:Pope
    summary: A table of yes/no questions scored by F1, as POPE is
    source: Li et al. 2023
  benchmark-table:
    target: zoo_plugins.formats.published:Published
    summary: A table whose rows are never merged, with lettered choices and scores by category
  mathvista-table:
    target: zoo_plugins.formats.published:MathVista
    summary: MathVista's table, with each question's unit and type of answer added to it
    source: Lu et al. 2024
  mme-table:
    target: zoo_plugins.formats.published:Mme
    summary: MME's table, or one category's text file, with its questions in pairs
    source: Fu et al. 2023
  table:
    target: zoo_plugins.formats.table:Table
    summary: Rows of image, question, answer and any choices, or a row for each photo, as CSV, TSV, xlsx, JSON, JSON Lines or Parquet

metric:
  accuracy:
    target: zoo_plugins.metrics.accuracy:Accuracy
    summary: VQA accuracy with both sides always normalised; a plain match where the references all differ
  vqa-official:
    target: zoo_plugins.metrics.accuracy:OfficialAccuracy
    summary: VQA accuracy exactly as the official script computes it
    source: GT-Vision-Lab/VQA
  exact:
    target: zoo_plugins.metrics.accuracy:Exact
    summary: A normalised match of the whole answer with the commonest reference
  strict:
    target: zoo_plugins.metrics.matching:Strict
    summary: The very text of a reference, letter case and punctuation included
  anls:
    target: zoo_plugins.metrics.matching:Anls
    summary: Average normalised Levenshtein similarity to the nearest reference
    source: Biten et al. 2019
  relaxed:
    target: zoo_plugins.metrics.matching:Relaxed
    summary: ChartQA's relaxed accuracy, which allows a number to be 5% off
    source: Masry et al. 2022
  token-f1:
    target: zoo_plugins.metrics.matching:TokenOverlap
    summary: F1, recall and precision over an answer's words, as medical VQA reports them
    source: Li et al. 2023 (LLaVA-Med)
  multiple-choice:
    target: zoo_plugins.metrics.aokvqa:MultipleChoice
    summary: A-OKVQA's multiple-choice accuracy
    source: Schwenk et al. 2022
  direct-answer:
    target: zoo_plugins.metrics.aokvqa:DirectAnswer
    summary: A-OKVQA's direct-answer accuracy, without its difficult questions
    source: Schwenk et al. 2022
  pope:
    target: zoo_plugins.metrics.pope:Pope
    summary: F1, precision, recall, accuracy and the share of yes, over yes/no questions
    source: Li et al. 2023
  mmmu:
    target: zoo_plugins.metrics.typed:Mmmu
    summary: MMMU's accuracy, in which an open answer must hold the reference's number or text
    source: Yue et al. 2024
  mathvista:
    target: zoo_plugins.metrics.typed:MathVista
    summary: MathVista's accuracy over choices, integers, rounded decimals and lists, without a judge
    source: Lu et al. 2024
  ocrbench:
    target: zoo_plugins.metrics.typed:OcrBench
    summary: The share and the number of replies that contain a reference
    source: Liu et al. 2024
  mme:
    target: zoo_plugins.metrics.categories:Mme
    summary: Accuracy plus the share of pairs that are both right, summed over categories
    source: Fu et al. 2023
  macro:
    target: zoo_plugins.metrics.categories:Macro
    summary: The mean of each category's accuracy
  bleu:
    target: zoo_plugins.metrics.bleu:Bleu
    summary: Corpus BLEU-1 to 4 over all references
  wmd:
    target: zoo_plugins.metrics.wmd:WordMovers
    summary: Word mover's distance to the nearest reference
  length:
    target: zoo_plugins.metrics.length:Length
    summary: Mean words in the predictions and in the references

predictor:
  openai:
    target: zoo_plugins.predictors.openai_api:OpenAi
    summary: A model on any server with OpenAI's chat API, as openai(url=...,model=...)

benchmark:
  mmmu:
    summary: College exam questions in 30 subjects, some about several photos
    source: Yue et al. 2024
    data: lmms-lab-encoder/MMMU:validation
    format: benchmark-table
    columns: answers=answer,choices=options
    prompt: &short "{question}\nAnswer the question using a single word or phrase."
    max_tokens: 128
    metric: mmmu
    departures: >-
      One line break goes before the prompt, where lmms-eval 0.7.3 has two. A reply at which it guesses is
      wrong here. Choices are read by the rules in help(zoo.final_answer), so some replies score differently. Open
      answers are scored alike.
  mmstar:
    summary: Multiple-choice questions that were chosen because they need the photo
    source: Chen et al. 2024
    data: Lin-Chen/MMStar:val
    format: benchmark-table
    prompt: "{question}\nAnswer with the option's letter from the given choices directly"
    metric: macro(by=l2_category)
    departures: >-
      Unlike in lmms-eval 0.7.3, the options are taken out of the question and written again as `A. text`. The scoring
      is the same: the headline is the mean over categories, and `accuracy` is over all questions.
  mmbench:
    summary: Multiple choice in English, right only under every rotation of the choices
    source: Liu et al. 2023
    data: lmms-lab-encoder/MMBench:en/dev
    format: benchmark-table
    columns: answer_letter=answer
    max_tokens: 1024
    departures: >-
      Unlike in lmms-eval 0.7.3, no heading goes before the options or the hint. The headline, `circular`, is its score
      without a judge.
  mathvista:
    summary: Mathematics in figures, charts and photos
    source: Lu et al. 2024
    data: AI4Math/MathVista:testmini
    format: mathvista-table
    columns: id=pid,question=question,answer_text=answer
    prompt: "{question}"
    metric: mathvista
    departures: >-
      The answer is asked for directly, as in mathvista_testmini_format of lmms-eval 0.7.3; published scores often let a
      model reason, and a judge read it. Replies that lmms-eval reads without its judge score alike. Of the others, the
      zoo reads a letter, a list and a decimal given for an integer, and `3 cm` is wrong.
  ai2d:
    summary: Multiple choice about school science diagrams
    source: Kembhavi et al. 2016
    data: lmms-lab-encoder/ai2d:test
    format: benchmark-table
    columns: answer_index=answer
    max_tokens: 16
    departures: >-
      `B`, `B.` and `B. text` score as in lmms-eval 0.7.3. Only the zoo credits `The answer is B`.
  scienceqa:
    summary: School science questions that have a picture
    source: Lu et al. 2022
    data: lmms-lab-encoder/ScienceQA:ScienceQA-IMG/test
    format: benchmark-table
    columns: answer_index=answer
    max_tokens: 16
    departures: >-
      Unlike in lmms-eval 0.7.3, no heading goes before the options or the hint. `B`, `B.` and `B. text` score alike.
      Only the zoo credits `The answer is B` and `(B)`.
  chartqa:
    summary: Questions about charts
    source: Masry et al. 2022
    data: lmms-lab-encoder/ChartQA:test
    format: benchmark-table
    columns: choices=
    prompt: "{question}\nAnswer the question with a single word."
    max_tokens: 16
    metric: relaxed
    departures: &alike The rules are those of lmms-eval 0.7.3, except that a reply is scored by its final answer.
  docvqa:
    summary: Questions about scanned documents
    source: Mathew et al. 2021
    data: lmms-lab-encoder/DocVQA:DocVQA/validation
    format: docvqa
    prompt: *short
    max_tokens: 32
    departures: *alike
  textvqa:
    summary: Questions about the text in photos
    source: Singh et al. 2019
    data: lmms-lab-encoder/textvqa:validation
    format: textvqa
    prompt: *short
    departures: >-
      Unlike in lmms-eval 0.7.3, the question keeps its letter case. No OCR tokens are shown. The scoring, `accuracy` by
      VQA's rule, is the same.
  ocrbench:
    summary: Reading text, handwriting, documents and formulas
    source: Liu et al. 2024
    data: echo840/OCRBench:test
    format: benchmark-table
    columns: choices=
    prompt: "{question}"
    max_tokens: 128
    metric: ocrbench
    departures: *alike
  pope:
    summary: Whether an object is in the photo, as a test of hallucination
    source: Li et al. 2023
    data: lmms-lab-encoder/POPE:test
    format: benchmark-table
    prompt: *short
    max_tokens: 128
    metric: pope
    departures: >-
      A bare yes or no scores as in lmms-eval 0.7.3. Only the zoo reads `Yes.` and `No, there is not.`
  mme:
    summary: Pairs of yes/no questions in 14 categories of perception and cognition
    source: Fu et al. 2023
    data: lmms-lab-encoder/MME:test
    format: mme-table
    prompt: *short
    max_tokens: 16
    metric: mme
    departures: *alike
  gqa:
    summary: Compositional questions about scenes
    source: Hudson and Manning 2019
    data: lmms-lab-encoder/GQA:testdev_balanced_instructions/testdev
    images: lmms-lab-encoder/GQA:testdev_balanced_images/testdev
    prompt: *short
    max_tokens: 16
    metric: exact
    departures: >-
      Only the zoo ignores an article, and only lmms-eval 0.7.3 a hyphen.
  realworldqa:
    summary: Spatial questions about everyday and driving scenes
    source: xAI 2024
    data: lmms-lab-encoder/RealWorldQA:test
    format: benchmark-table
    prompt: "{question}"
    max_tokens: 16
    departures: >-
      Unlike in lmms-eval 0.7.3, the options are taken out of the question and written again as `A. text`. Only the zoo
      reads `two` as `2`.

suite:
  general:
    summary: Knowledge, reasoning and perception
    benchmarks: [mmmu, mmstar, mmbench, mathvista, scienceqa, mme, gqa, realworldqa, pope]
  documents:
    summary: Text, documents, charts and diagrams
    benchmarks: [docvqa, chartqa, textvqa, ocrbench, ai2d]
