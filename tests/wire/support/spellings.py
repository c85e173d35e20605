"""Seeded random spellings of a request for a route: what a client that wants to dodge a limit would try."""

import json
import re
from dataclasses import dataclass, field

PARAMETER = re.compile(r"\{(\w+)(\?|\.\.\.)?\}")
# As they stand in a target. A character above 127 is sent as one byte.
VALUES = ["7", "007", "ann", "Ann", "a+b", "a%20b", "a;b", "a%3Bb=c", "a%2Fb", "a%2fb%2F", "%2F", "a%252Fb", "%2561",
          "a.b", "a-b", "...", "%2e%2e%2e", "a%3Fb", "a%23b", "a%5Cb", "a\\b", "a%0A", "a%09", "a%00", "100%", "%zz",
          "%C5%BC", "\xc5\xbc", "%FF", "index.php", "a:b", "a@b", "a,b", "a|b", 'a"b', "*"]
DETOURS = ["/", "//", "/.", "/%2e", "/x/..", "/x/%2E%2e", "/x/.%2e", "/x//..", "/x%2F..", "/x%2Fy/..", "/x/y/../..",
           "/..", "/x/..;", "/index.php/..", "%2F", "%2F.", "/x/%252e%252e"]
FRONT_CONTROLLERS = ["/index.php", "/index.php", "/%69ndex.php", "/index%2Ephp", "/INDEX.PHP", "//index.php",
                     "/./index.php", "/x/index.php", "/index.php/index.php", "/index.php/", "/index.php.php"]
ENDINGS = ["/", "/", "//", "%2F", "/%2F", "%2F/", "/.", "/x/..", "/%2e", ";", ";a=b", "%20", "%0A", "%00", ".", "+",
           "/index.php", "%3F"]
OVERRIDE_HEADERS = ["X-HTTP-Method-Override", "x-http-method-override", "X_HTTP_METHOD_OVERRIDE",
                    "X-HTTP_Method-Override", "X.HTTP.Method.Override", "X-HTTP-Method", "X-Method-Override"]
OVERRIDE_FIELDS = ["_method", "_method", "%5Fmethod", "_%6Dethod", ".method", "+_method", "%20method", "[method",
                   "_method%00x", "_method[]", "_METHOD", "a=b;_method"]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@dataclass
class Request:
    method: str
    path: str
    origin: str = ""
    query: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    body: bytes = b""

    @property
    def target(self):
        return self.origin + self.path + ("?" + "&".join(self.query) if self.query else "")


def _escape(random, text):
    """Escapes one character, which may be the % of an escape."""
    at = random.randrange(len(text))
    return text[:at] + random.choice(["%%%02X", "%%%02x"]) % ord(text[at]) + text[at + 1:]


def _escape_in_path(random, path):
    return "/" + _escape(random, path[1:]) if path[1:] else path


def _escape_twice(random, path):
    return _escape_in_path(random, path).replace("%", "%25", 1)


def _detour(random, path):
    at = random.choice([at for at, character in enumerate(path) if character == "/"])
    detoured = path[:at] + random.choice(DETOURS) + path[at:]
    return detoured if detoured.startswith("/") else "/" + detoured


def _escape_slash(random, path):
    return "/" + re.sub("/", lambda _: random.choice(["/", "%2F", "%2f"]), path[1:])


def _front_controller(random, path):
    return random.choice(FRONT_CONTROLLERS) + random.choice(["/", "/", "", "%2F"]) + path[1:]


def _ending(random, path):
    return path + random.choice(ENDINGS)


def _other_case(random, path):
    at = random.randrange(len(path))
    return path[:at] + path[at].swapcase() + path[at + 1:] if path[at].isascii() else path


RESPELLINGS = [_escape_in_path] * 4 + [_detour] * 3 + [_escape_slash, _front_controller, _ending] * 2 + [
    _escape_twice, _other_case]


def _path(random, pattern):
    def value(parameter):
        count = random.choice({None: [1], "?": [0, 1, 1], "...": [0, 1, 2, 3]}[parameter[2]])
        return "/".join(random.choices(VALUES, k=count))

    path = PARAMETER.sub(value, pattern.encode().decode("latin1"))
    if random.random() < 0.8:
        path = re.sub("[\x80-\xff]", lambda byte: f"%{ord(byte[0]):02X}", path)
    for respell in random.choices(RESPELLINGS, k=random.choice([0, 1, 1, 1, 2, 2, 3, 5])):
        path = respell(random, path)
    return path


def _name_in_header(random, request, method):
    request.headers.append((random.choice(OVERRIDE_HEADERS), method))


def _name_in_query(random, request, method):
    value = _escape(random, method) if method and random.random() < 0.3 else method
    request.query.append(f"{random.choice(OVERRIDE_FIELDS)}={value}")


def _name_in_body(random, request, method):
    kind, text = random.choice([
        ("application/x-www-form-urlencoded", f"a=b&{random.choice(OVERRIDE_FIELDS)}={method}"),
        ("application/json", json.dumps({"_method": method})),
        ("multipart/form-data; boundary=b",
         f'--b\r\nContent-Disposition: form-data; name="_method"\r\n\r\n{method}\r\n--b--\r\n')])
    request.headers = [header for header in request.headers if header[0] != "Content-Type"] + [("Content-Type", kind)]
    request.body = text.encode()


def spell(random, method, pattern):
    """A request that may, or may just not, reach the route."""
    request = Request("HEAD" if method == "GET" and random.random() < 0.1 else method, _path(random, pattern))
    if random.random() < 0.15:
        request.origin = random.choice(["http://app.test", "HTTP://APP.TEST", "http://app.test:80", "https://app.test"])
    if random.random() < 0.2:
        request.query.append(random.choice(["", "a=/../b", "/index.php", "a=%2F&b"]))
    if random.random() < 0.35:
        request.method = "POST"
        names = [random.choice([method, method.lower(), method.title()])]
        names += random.choices([*METHODS, "", "0", "NONE"], k=random.choice([0, 0, 1, 2]))
        for name in random.sample(names, len(names)):
            random.choice([_name_in_header, _name_in_query, _name_in_body])(random, request, name)
    return request
