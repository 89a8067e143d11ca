// A worker that holds one connection for all of a browser's tabs, which together may have only six.
// It tells them each pulse, or null while the server is out of reach.

const RETRY_MS = 1000;
const SILENCE_MS = 15_000; // the server speaks every five seconds

const tabs = new BroadcastChannel("pulse");
let last;

function tell(pulse) {
  last = pulse;
  tabs.postMessage(pulse);
}

function listen() {
  const stream = new EventSource("../page/pulse");
  let silence = setTimeout(lose, SILENCE_MS);

  function lose() {
    clearTimeout(silence);
    stream.close();
    tell(null);
    setTimeout(listen, RETRY_MS);
  }

  stream.onerror = lose;
  stream.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(lose, SILENCE_MS);
    tell(JSON.parse(data));
  };
}

self.onconnect = () => last && tell(last);
listen();
