from . import testing as testing
from .catalog.lookup import register as register
from .catalog.plugins import Registry as Registry, hookimpl as hookimpl
from .data.answers import normalise_answer as normalise_answer
from .data.examples import Dataset as Dataset, Example as Example
from .data.format import Format as Format
from .data.mixing import mix as mix
from .data.questions import Question as Question
from .data.reading import read as read
from .data.replies import final_answer as final_answer
from .data.source import Source as Source
from .errors import AmbiguityError as AmbiguityError, ZooError as ZooError, ZooWarning as ZooWarning
from .evaluation.comparing import compare as compare
from .evaluation.evaluating import evaluate as evaluate
from .evaluation.metric import Metric as Metric
from .evaluation.remote import RemotePredictor as RemotePredictor
from .evaluation.report import Report as Report
from .evaluation.scoring import score as score
from .fitting.fitting import fit as fit
from .inference.answer import Answer as Answer
from .inference.predictor import Predictor as Predictor
from .labelling.folder import ask_folder as ask_folder
from .model.building import build as build
from .model.loading import load as load
from .model.model import Model as Model
from .network.batch import Batch as Batch
from .parts.answer_list import AnswerList as AnswerList
from .parts.checkpoint import Checkpoint as Checkpoint
from .parts.connector import Connector as Connector
from .parts.fusion import Fusion as Fusion
from .parts.grid import GridEncoder as GridEncoder
from .parts.head import AnswerHead as AnswerHead, GenerativeHead as GenerativeHead, ScoringHead as ScoringHead
from .parts.image import ImageEncoder as ImageEncoder
from .parts.layers import (
    grow as grow,
    masked_mean as masked_mean,
    masked_softmax as masked_softmax,
    token_loss as token_loss,
)
from .parts.part import Corpus as Corpus, Traits as Traits, Wiring as Wiring
from .parts.photo import Photo as Photo
from .parts.records import (
    Context as Context,
    Fused as Fused,
    Loss as Loss,
    Memory as Memory,
    Step as Step,
    Targets as Targets,
    Text as Text,
    Wants as Wants,
)
from .parts.regions import Regions as Regions
from .parts.rows import select_rows as select_rows
from .parts.spec import Field as Field
from .parts.stock import Layouts as Layouts, MisfitError as MisfitError, StockModel as StockModel
from .parts.text import Continuation as Continuation, TextModel as TextModel
from .parts.tokenizer import Encoded as Encoded, Tokenizer as Tokenizer, Turn as Turn
from .parts.tokens import Tokens as Tokens
from .parts.words import WordTokenizer as WordTokenizer
from .sweeps.benchmark_table import BenchmarkTable as BenchmarkTable
from .sweeps.benchmarking import benchmark as benchmark
from .sweeps.sweeping import sweep as sweep
from .sweeps.table import Table as Table
from .training.run import Run as Run
from .training.train import train as train
