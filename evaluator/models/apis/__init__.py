"""The wire formats in which a model is asked."""

from evaluator.models.apis.chat import Chat
from evaluator.models.apis.completions import CompletionsChat
from evaluator.models.apis.messages import MessagesChat
from evaluator.models.apis.ollama import OllamaChat
from evaluator.models.apis.responses import ResponsesChat
from evaluator.models.model import Api

CHATS: dict[Api, type[Chat]] = {
    Api.COMPLETIONS: CompletionsChat,
    Api.MESSAGES: MessagesChat,
    Api.OLLAMA: OllamaChat,
    Api.RESPONSES: ResponsesChat,
}
