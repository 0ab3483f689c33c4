import subprocess

AWKWARD_NAME = 'St John\'s "Süd" (2)\\a|b&c=$area{{x}}'


def promtool(*arguments: object, given: bytes | None = None) -> None:
    result = subprocess.run(["promtool", *map(str, arguments)], input=given, capture_output=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
