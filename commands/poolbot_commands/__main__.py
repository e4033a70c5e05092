"""python -m poolbot_commands"""

import sys

from poolbot_commands.main import main

sys.exit(main())
