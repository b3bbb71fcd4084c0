// Tools that return secrets, such as the environment, passwords or keys.
