//! Passing a response on as it arrives, but for the chunk that completes the answer: that waits until it is logged.

use std::io;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::header::{CONTENT_LENGTH, HeaderMap};
use tokio::sync::{mpsc, oneshot};

use super::events::EventStream;
use super::{ANSWER_BYTES, ConnectorAnswer, HttpResponse, Rejection, ResponseBody, has_type, remove_hop_headers};
use crate::bundle::witness::Ending;

/// Where the response to a caller goes. It is closed once the caller has left.
pub type Responder = oneshot::Sender<HttpResponse>;

pub struct Relay {
    status: StatusCode,
    upstream: reqwest::Body,
    caller: Caller,
    /// What has been read and not yet passed on.
    held: Vec<Bytes>,
    has_ended: bool,
}

enum Caller {
    /// It has had nothing yet.
    Waiting(Responder, HeaderMap),
    Streaming(mpsc::Sender<io::Result<Bytes>>),
    Gone,
}

impl Relay {
    pub fn new(response: reqwest::Response, responder: Responder) -> Self {
        let (mut head, upstream) = hyper::Response::from(response).into_parts();
        remove_hop_headers(&mut head.headers);
        head.headers.remove(CONTENT_LENGTH);
        let caller = Caller::Waiting(responder, head.headers);
        Self { status: head.status, upstream, caller, held: Vec::new(), has_ended: false }
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// Reads on until the answer to the request `id`, even if the caller leaves. `None` if the connection broke first.
    pub async fn until_answer(&mut self, id: &str) -> Option<ConnectorAnswer> {
        let is_stream = matches!(&self.caller, Caller::Waiting(_, headers) if has_type(headers, "text/event-stream"));
        let answer = if is_stream { self.in_stream(id).await? } else { self.in_body(id).await? };
        // A client takes no result from a response that is an error.
        Some(if self.status.is_success() || answer.ending == Ending::RpcError {
            answer
        } else {
            Ending::HttpError.into()
        })
    }

    async fn in_body(&mut self, id: &str) -> Option<ConnectorAnswer> {
        let mut length = 0;
        while let Some(chunk) = self.next_chunk().await.ok()? {
            length += chunk.len();
            self.held.push(chunk);
            if length > ANSWER_BYTES {
                return Some(Ending::Unreadable.into());
            }
        }
        if self.held.len() != 1 {
            self.held = vec![self.held.concat().into()];
        }
        Some(ConnectorAnswer::read(self.held.first()?, id).unwrap_or(Ending::Unanswered.into()))
    }

    async fn in_stream(&mut self, id: &str) -> Option<ConnectorAnswer> {
        let (mut events, mut without_answer) = (EventStream::default(), Ending::Unanswered);
        self.pass_on().await;
        while let Some(chunk) = self.next_chunk().await.ok()? {
            let complete = events.push(&chunk);
            self.held.push(chunk);
            for answer in complete.iter().filter_map(|data| ConnectorAnswer::read(data, id)) {
                // A client skips an event that it cannot read, and so waits on.
                if answer.ending != Ending::Unreadable {
                    return Some(answer);
                }
                without_answer = Ending::Unreadable;
            }
            if events.held() > ANSWER_BYTES {
                return Some(Ending::Unreadable.into());
            }
            self.pass_on().await;
        }
        Some(without_answer.into())
    }

    /// Passes on what is held, and then the rest, for as long as the caller stays.
    pub async fn finish(mut self) {
        if self.has_ended
            && let Caller::Waiting(responder, headers) = self.caller
        {
            let body = ResponseBody::whole(self.held.pop().unwrap_or_default());
            return drop(responder.send(response(self.status, headers, body)));
        }
        loop {
            self.pass_on().await;
            let Caller::Streaming(chunks) = &self.caller else { return };
            let chunks = chunks.clone();
            tokio::select! {
                () = chunks.closed() => return,
                chunk = self.next_chunk() => match chunk {
                    Ok(Some(chunk)) => self.held.push(chunk),
                    Ok(None) => return,
                    Err(error) => return drop(chunks.send(Err(error)).await),
                },
            }
        }
    }

    /// Gives the caller an error in place of the answer.
    pub fn fail(self, rejection: &Rejection, id: Option<&str>) {
        match self.caller {
            Caller::Waiting(responder, _) => drop(responder.send(rejection.response(id))),
            Caller::Streaming(chunks) => drop(chunks.try_send(Err(io::Error::other(rejection.why.clone())))),
            Caller::Gone => {}
        }
    }

    async fn next_chunk(&mut self) -> io::Result<Option<Bytes>> {
        while !self.has_ended {
            match self.upstream.frame().await.transpose().map_err(io::Error::other)? {
                None => self.has_ended = true,
                Some(frame) if frame.is_data() => return Ok(frame.into_data().ok()),
                Some(_trailers) => {}
            }
        }
        Ok(None)
    }

    /// Sends the head if it has not gone yet, and all that is held.
    async fn pass_on(&mut self) {
        self.caller = match std::mem::replace(&mut self.caller, Caller::Gone) {
            Caller::Waiting(responder, headers) => {
                let (chunks, body) = mpsc::channel(4);
                drop(responder.send(response(self.status, headers, ResponseBody::Stream(body))));
                Caller::Streaming(chunks)
            }
            caller => caller,
        };
        for chunk in std::mem::take(&mut self.held) {
            if let Caller::Streaming(chunks) = &self.caller
                && chunks.send(Ok(chunk)).await.is_err()
            {
                self.caller = Caller::Gone;
            }
        }
    }
}

fn response(status: StatusCode, headers: HeaderMap, body: ResponseBody) -> HttpResponse {
    let mut response = HttpResponse::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
