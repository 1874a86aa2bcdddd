from kenyon.envs.answers import actions_and_state, checked_actions

__all__ = ["actions_and_state", "checked_actions"]
