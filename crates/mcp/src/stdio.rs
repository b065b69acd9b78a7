//! The transport on standard input and output.

use rmcp::{
    ServiceExt,
    service::ServerInitializeError,
    transport::{async_rw::AsyncRwTransport, io::stdio_pipes},
};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{End, Error, MAX_MESSAGE_BYTES, Result, Server, handler::Handler, platform};

impl Server {
    /// Serves one client, until it closes standard input or dies.
    pub fn serve_stdio(&self) -> Result<End> {
        self.run(async {
            let (input, output) = stdio_pipes();
            tokio::select! {
                biased;
                () = platform::orphaned() => Ok(()),
                outcome = self.serve_pipes(input, output) => outcome,
            }
        })
    }

    /// Serves one client on the caller's runtime, until `input` ends.
    pub async fn serve_pipes(
        &self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<()> {
        self.engine.memory.tracker.start_watching();
        let handler = Handler::new(self.clone(), Some(cairn_operation::ids::random_id(16)?));
        let transport =
            AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
        match handler.serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|it| Error::Io(it.into())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => {
                Err(Error::Handshake(cairn_repo::truncate(&error.to_string(), 200).into()))
            }
        }
    }
}
