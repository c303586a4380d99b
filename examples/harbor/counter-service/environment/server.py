"""A counter that lives in memory alone, so only this process can show that the task was done."""

from http.server import BaseHTTPRequestHandler, HTTPServer


class Counter(BaseHTTPRequestHandler):
    count = 0

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d\n" % Counter.count)

    def do_POST(self):
        Counter.count += 1
        self.do_GET()


HTTPServer(("127.0.0.1", 8000), Counter).serve_forever()
