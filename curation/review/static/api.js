// Requests to the server. Addresses are relative, so each carries the token in the page's path.

async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error('The server does not answer. Run "curate review", and open its new address.');
  }
  if (!response.ok) {
    throw new Error(await response.text());
  }
  return response.json();
}

export function get(path, query = {}) {
  return request(`${path}?${new URLSearchParams(query)}`);
}

export function post(path, body = {}) {
  return request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}

export function pictureAddress(size, id) {
  return `${size}?${new URLSearchParams({ id })}`;
}
