"""The far end of `network.Interpreter`."""

import faulthandler
import pickle
import sys
import traceback

from .network import PATIENCE

if __name__ == "__main__":
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek():
        function, arguments, options = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)  # so that a hang fails its test
        try:
            answer = function(*arguments, **options), None
        except Exception as error:
            traceback.print_exc()
            answer = None, error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers)
        answers.flush()
