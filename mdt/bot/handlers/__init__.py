"""What people can ask of the bot, written once. A platform only translates to and from it."""
