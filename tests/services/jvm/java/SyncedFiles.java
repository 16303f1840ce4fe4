import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;

/** Local files that are as durable as calve's: each is synced when closed, with its directory. */
public class SyncedFiles implements FileIO {
  @Override
  public InputFile newInputFile(String location) {
    return org.apache.iceberg.Files.localInput(location);
  }

  @Override
  public OutputFile newOutputFile(String location) {
    return new Output(location);
  }

  @Override
  public void deleteFile(String location) {
    try {
      Files.deleteIfExists(Path.of(location));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private record Output(String location) implements OutputFile {
    @Override
    public PositionOutputStream create() {
      return new Stream(Path.of(location));
    }

    @Override
    public PositionOutputStream createOrOverwrite() {
      return create();
    }

    @Override
    public InputFile toInputFile() {
      return org.apache.iceberg.Files.localInput(location);
    }
  }

  private static class Stream extends PositionOutputStream {
    private final Path path;
    private ByteArrayOutputStream bytes = new ByteArrayOutputStream();

    Stream(Path path) {
      this.path = path;
    }

    @Override
    public long getPos() {
      return bytes.size();
    }

    @Override
    public void write(int value) {
      bytes.write(value);
    }

    @Override
    public void write(byte[] values, int start, int length) {
      bytes.write(values, start, length);
    }

    @Override
    public void close() throws IOException {
      if (bytes == null) return;
      if (!Files.isDirectory(path.getParent())) Files.createDirectories(path.getParent());
      Files.write(path, bytes.toByteArray());
      bytes = null;
      for (Path each : new Path[] {path, path.getParent()}) {
        try (FileChannel channel = FileChannel.open(each)) {
          channel.force(true);
        }
      }
    }
  }
}
