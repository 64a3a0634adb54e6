# Paste this at api.slack.com/apps: Create New App, From a manifest. See docs/slack.md.
display_information:
  name: MDT
  description: A team of AI specialists to consult on a case. It drafts; a clinician decides.
  background_color: "#12395c"
features:
  bot_user:
    display_name: MDT
    always_online: false
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  slash_commands:
    - command: /mdt
      description: Consult the team of AI specialists
      usage_hint: new-case | list | lessons TEXT | digest | help
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - chat:write.customize
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - reactions:read
      - reactions:write
      - usergroups:read
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - reaction_added
      - reaction_removed
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
