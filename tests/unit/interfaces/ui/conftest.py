from chat_fixtures import chat, folder, server

__all__ = ["chat", "folder", "server"]
